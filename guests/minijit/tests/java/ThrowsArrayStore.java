// An array keeps its element type when it is seen as an Object[].
public class ThrowsArrayStore {
    public static void main(String[] args) {
        Object[] rows = new int[2][];
        rows[0] = new int[1];
        System.out.println(rows[0] instanceof int[]);
        rows[1] = new long[1];
    }
}
//out: true
//throws: java.lang.ArrayStoreException
