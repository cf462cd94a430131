// Main loops, at each trip count around the unrolling and at the ends of int.
public class CountedLoops {
    static int[] data = new int[20];

    static int up(int from, int to, int offset) {
        int hash = 0;
        for (int i = from; i < to; i++) hash = hash * 31 + data[i + offset] + i;
        return hash;
    }

    static int down(int from, int to, int offset) {
        int hash = 0;
        for (int i = from; i >= to; i -= 2) hash = hash * 31 + data[i - offset];
        return hash;
    }

    // The counter wraps, and is below the limit again.
    static int wraps(int from, int stride) {
        int count = 0;
        for (int i = from; i <= Integer.MAX_VALUE - 1; i += stride) {
            if (i < 0 && i > Integer.MIN_VALUE + 50) break;
            count++;
        }
        return count;
    }

    static int stride(int from, int stride) {
        int hash = 0;
        for (int i = from; i < 20 && i >= 0; i += stride) hash = hash * 31 + data[i];
        return hash;
    }

    static void insertionSort(int[] a) {
        for (int i = 1; i < a.length; i++) {
            int value = a[i], j = i - 1;
            for (; j >= 0 && a[j] > value; j--) a[j + 1] = a[j];
            a[j + 1] = value;
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < data.length; i++) data[i] = i * 7919 % 23;
        int hash = 0;
        for (int count = -1; count <= 10; count++) hash += up(2, 2 + count, 3) ^ down(count * 2, 1, 1);
        System.out.println(hash);
        System.out.println(up(Integer.MAX_VALUE - 15, Integer.MAX_VALUE, Integer.MIN_VALUE + 16));
        System.out.println(up(Integer.MIN_VALUE, Integer.MIN_VALUE + 15, Integer.MIN_VALUE));
        System.out.println(down(Integer.MAX_VALUE, Integer.MAX_VALUE - 17, Integer.MAX_VALUE - 19));
        System.out.println(wraps(Integer.MAX_VALUE - 100, 7));
        System.out.println(stride(1, 2) + stride(18, -1) + stride(3, Integer.MAX_VALUE));
        insertionSort(data);
        System.out.println(up(0, 20, 0));
    }
}
//out: 1675849795
//out: 883532163
//out: 324916115
//out: -502750040
//out: 22
//out: -1442260048
//out: -2126726572
