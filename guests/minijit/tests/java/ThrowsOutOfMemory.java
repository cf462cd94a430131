// An array that no heap holds is an error, not a crash.
public class ThrowsOutOfMemory {
    public static void main(String[] args) {
        var soft = new java.lang.ref.SoftReference<>(new long[100]);
        System.out.println(soft.get().length);
        System.out.println(new long[Integer.MAX_VALUE - 8].length);
    }
}
//out: 100
//throws: java.lang.OutOfMemoryError
