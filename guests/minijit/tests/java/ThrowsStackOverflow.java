//no-stress: each call would collect under a deep stack
// A deep recursion works, and an endless one throws.
public class ThrowsStackOverflow {
    static int depth(int n) { return n == 0 ? 0 : depth(n - 1) + 1; }
    static void endless() { endless(); }

    public static void main(String[] args) {
        System.out.println(depth(3000));
        endless();
    }
}
//out: 3000
//throws: java.lang.StackOverflowError
