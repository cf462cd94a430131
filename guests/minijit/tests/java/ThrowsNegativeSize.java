// An inner length is checked even if no inner array is made.
public class ThrowsNegativeSize {
    public static void main(String[] args) {
        System.out.println(new int[args.length].length);
        System.out.println(new int[0][args.length - 1].length);
    }
}
//out: 0
//throws: java.lang.NegativeArraySizeException
