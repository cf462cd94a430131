//flag: Inline=false
// Methods are first called from under many frames, which then go on with constants, branches and
// calls that must have followed their code. `never` is not reached.
public class MovingCode {
    static long calls;

    static double down(int depth, double weight) {
        calls++;
        if (depth == 0) return leaves(weight);
        double below = across(depth - 1, weight * 1.25);
        return below * 0.75 + new long[depth].length * 0x1_0000_0001L % 1_000_000_007L;
    }

    static double across(int depth, double weight) {
        double sum = 0.5;
        for (int i = 0; sum < 3.25; i++) sum += i * 0.125 + scale(i);
        return down(depth, weight) + sum * 1.5;
    }

    static double leaves(double weight) {
        // The first call of `spread` has arguments in every kind of place.
        return spread(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, new int[] {11}, 0.5f, weight, 1.5, 2.5, 3.5)
                + factorial(5) + mix(calls) % 1000;
    }

    static double spread(int a, int b, int c, int d, int e, int f, int g, int h, int i, long j,
            int[] k, float l, double m, double n, double o, double p) {
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k[0]
                + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p;
    }

    static float scale(int i) { return i * 0.375f; }
    static long factorial(int n) { return n == 0 ? new int[1].length : n * factorial(n - 1); }
    static long mix(long x) { return (x ^ 0x1234_5678_9ABC_DEF1L) * 0x2545_F491_4F6C_DD1DL >>> 1; }
    static void never() { System.out.println(-1); }

    static long first(long x) { return second(x + 1) * 3; }
    static long second(long x) { return third(x + 2) * 5; }
    static long third(long x) { return fourth(x + 3) * 7; }
    static long fourth(long x) { return mix(x + 4) % 1009; }

    public static void main(String[] args) {
        for (int round = 0; round < 3; round++) {
            System.out.println(first(round));
            System.out.println(Double.doubleToLongBits(down(4, 1.0 + round)));
            if (args.length > 0) never();
        }
        System.out.println(calls);
    }
}
//out: 38325
//out: 4743238661827322688
//out: 77595
//out: 4743238662799742592
//out: 45675
//out: 4743238661870422464
//out: 15
