// A loop without range checks still throws in the very iteration that overruns.
public class ThrowsBadIndex {
    static int[] data = new int[37];

    static class Late {
        static { System.out.println(data[36] + data[35]); }
        static int value = 1;
    }

    static void fill(int[] array, int count, int offset) {
        for (int i = 0; i < count; i++) {
            array[i + offset] = i;
            if (i + offset == 36) break;
        }
    }

    static void overrun(int[] array, int count) {
        for (int i = 0; i < count; i++) array[i + 1] = array[i] + 2;
    }

    public static void main(String[] args) {
        fill(data, Integer.MAX_VALUE, 3);
        System.out.println(Late.value);
        overrun(data, 36);
        System.out.println(data[36]);
        overrun(data, 37);
        System.out.println("not reached");
    }
}
//out: 65
//out: 1
//out: 72
//throws: java.lang.ArrayIndexOutOfBoundsException
