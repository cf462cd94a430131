/** Prints members.txt: the members of each predicate, as ranges. Run it on Java 17. */
public class Members {
    static void print(String name, java.util.function.IntPredicate member) {
        StringBuilder line = new StringBuilder(name);
        for (int first = 0; first <= Character.MAX_CODE_POINT; first++) {
            if (member.test(first) && !member.test(first - 1)) {
                int last = first;
                while (member.test(last + 1)) last++;
                line.append(String.format(" %X-%X", first, last));
            }
        }
        System.out.println(line);
    }

    public static void main(String[] arguments) {
        print("Digit", Character::isDigit);
        print("LowerCase", Character::isLowerCase);
        print("UpperCase", Character::isUpperCase);
        print("Whitespace", Character::isWhitespace);
    }
}
