public class Sort {
    static void quicksort(int[] a, int low, int high) {
        while (low < high) {
            int pivot = a[(low + high) >>> 1];
            int i = low;
            int j = high;
            while (i <= j) {
                while (a[i] < pivot) {
                    i++;
                }
                while (a[j] > pivot) {
                    j--;
                }
                if (i <= j) {
                    int swapped = a[i];
                    a[i] = a[j];
                    a[j] = swapped;
                    i++;
                    j--;
                }
            }
            quicksort(a, low, j);
            low = i;
        }
    }

    public static void main(String[] args) {
        int[] a = new int[100000];
        int state = 1;
        for (int i = 0; i < a.length; i++) {
            state = state * 1103515245 + 12345;
            a[i] = state >> 8;
        }
        quicksort(a, 0, a.length - 1);
        long hash = 0;
        for (int i = 0; i < a.length; i++) {
            hash = hash * 31 + a[i];
        }
        System.out.println(hash);
    }
}
