public class Graphs {
    static int total;

    static int mix(int a, int b) {
        int sum = a + 7;
        if (sum < b) return other(b);
        return sum ^ b;
    }

    @DontInline
    static int other(int a) {
        return a;
    }

    static int late() {
        total = other(other(total));
        total = other(other(total));
        total = other(other(total));
        total = other(other(total));
        total = other(other(total));
        total = other(other(total));
        return total * 8;
    }

    static int loops(int[] a, int[] b) {
        int s = 0;
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 3;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 4;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 5;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 6;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 7;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 8;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 9;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 10;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 11;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 12;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 13;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 14;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 15;
            b[i] = s ^ i;
        }
        for (int i = 0; i < a.length; i++) {
            s += a[i] * 16;
            b[i] = s ^ i;
        }
        return s;
    }

    public static void main(String[] args) {
        System.out.println(loops(new int[9], new int[9]));
    }
}
