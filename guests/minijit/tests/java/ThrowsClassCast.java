// Arrays of different primitives are different classes.
public class ThrowsClassCast {
    public static void main(String[] args) {
        Object bytes = new byte[3];
        System.out.println(((byte[]) bytes).length);
        System.out.println(((boolean[]) bytes).length);
    }
}
//out: 3
//throws: java.lang.ClassCastException
