// Unicode escapes, names and numbers as javac reads them.
public class Spelling {
    static void show(float value) { System.out.println(Float.floatToIntBits(value)); }
    static void show(double value) { System.out.println(Double.doubleToLongBits(value)); }

    static int[] pair(int first)[] { return new int[][] {{first, 0_7}, {,}}; }

    public static void main(String args[]) {
        // The line ends here:\u000d System.out.println(1);
        /* and the comment here: \u002a/ System.out.println(2); // but not at \\u000a this
        int \u0061ge = 3, größe = 4, $€ = 5, record = 6, var = 7;
        System.out.println(age \uuu002b gr\u00f6ße * $€ - record * var);
        System.out.println("\u005c"\\u0041\u005c\u005c \ud83d\ude00 \ud83d\s\0101");
        System.out.println('\ud800' + '\u005c'' + '\177');
        show(0x1.000001p0f);
        show(0x1.0000010000000000000000001p0f);
        show(0x1.000003p0F);
        show(0x1.fffffefp127f);
        show(0x1.1p-150f);
        show(0x3p-150f);
        show(0x.0000_0000_0000_18p-1022);
        show(0x1234_5678_9abc_def0_1.8P+1_0d);
        show(0x0p99999999999);
        show(09.5e0_1);
        System.out.println(pair(2)[0][1] + pair(0b1_1)[1].length);
    }
}
//out: 1
//out: 2
//out: -19
//out: "\u0041\ 😀 ? 1
//out: 55462
//out: 1065353216
//out: 1065353217
//out: 1065353218
//out: 2139095039
//out: 1
//out: 2
//out: 2
//out: 4941069287174094047
//out: 0
//out: 4636385447633747968
//out: 7
