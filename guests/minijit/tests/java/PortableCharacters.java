//flag: UseCharacterCompareIntrinsics=false
// Without the intrinsics: each place where a predicate changes, from before Latin-1 to just after it.
public class PortableCharacters {
    static int classes(int c) {
        return (Character.isDigit(c) ? 1 : 0) + (Character.isLowerCase(c) ? 2 : 0)
                + (Character.isUpperCase(c) ? 4 : 0) + (Character.isWhitespace(c) ? 8 : 0);
    }

    public static void main(String[] args) {
        int before = 0;
        for (int c = -256; c < 258; c++) {
            int now = classes(c);
            if (now != before) System.out.println(c * 100 + now);
            before = now;
        }
    }
}
//out: 908
//out: 1400
//out: 2808
//out: 3300
//out: 4801
//out: 5800
//out: 6504
//out: 9100
//out: 9702
//out: 12300
//out: 17002
//out: 17100
//out: 18102
//out: 18200
//out: 18602
//out: 18700
//out: 19204
//out: 21500
//out: 21604
//out: 22302
//out: 24700
//out: 24802
//out: 25604
//out: 25702
