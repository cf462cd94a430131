// An invariant null check stays behind the loop's own test, and behind the value to store.
public class ThrowsNullPointer {
    int field;

    static int say(int n) {
        System.out.println(n);
        return n;
    }

    static int sum(ThrowsNullPointer object, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) sum += object.field;
        return sum;
    }

    public static void main(String[] args) {
        ThrowsNullPointer none = args.length == 0 ? null : new ThrowsNullPointer();
        say(sum(none, args.length));
        none.field = say(1);
    }
}
//out: 0
//out: 1
//throws: java.lang.NullPointerException
