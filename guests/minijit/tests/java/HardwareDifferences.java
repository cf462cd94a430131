// The cases in which an instruction alone gives another answer than Java. Operands come from
// arrays, so that nothing is folded, and each int is cut from a long with a dirty upper half.
public class HardwareDifferences {
    static long h;

    static void mix(long value) {
        h = h * 1000003 + value;
    }

    static void integers(long a, long b) {
        int i = (int) a;
        int j = (int) b;
        mix(i << j); mix(i >> j); mix(i >>> j);
        mix(a << j); mix(a >> j); mix(a >>> j);
        mix(i >>> 0); mix(i >>> 1); mix(i >> 31); mix(-i); mix(i * j);
        mix((byte) i); mix((short) i); mix((char) i);
        mix(i < j ? 1 : 2); mix(i == j ? 3 : 4); mix(a <= b ? 5 : 6);
        mix(i / 7); mix(i % -8); mix(i / -1); mix(a / 7); mix(a / -1000000007L); mix(a % -1L);
        mix(Float.floatToIntBits(i)); mix(Double.doubleToLongBits(i));
        mix(Float.floatToIntBits(a)); mix(Double.doubleToLongBits(a));
        if (j != 0) {
            mix(i / j); mix(i % j);
        }
        if (b != 0) {
            mix(a / b); mix(a % b);
        }
    }

    static void floating(double x, double y) {
        float f = (float) x;
        float g = (float) y;
        mix((int) x); mix((long) x); mix((int) f); mix((long) f); mix((byte) x);
        mix(x < y ? 1 : 2); mix(x <= y ? 1 : 2); mix(x > y ? 1 : 2); mix(x >= y ? 1 : 2);
        mix(x == y ? 1 : 2); mix(x != y ? 1 : 2);
        if (f < g) mix(3);
        if (!(f <= g)) mix(4);
        if (!(f > g)) mix(5);
        if (f >= g) mix(6);
        if (f == g) mix(7);
        if (f != g) mix(8);
        mix(Double.doubleToLongBits(x >= y ? x : y)); mix(Float.floatToIntBits(f < g ? f : g));
        mix(Double.doubleToLongBits(x % y)); mix(Float.floatToIntBits(f % g));
        mix(Double.doubleToLongBits(-x / y)); mix(Float.floatToIntBits(-f * g + f));
    }

    public static void main(String[] args) {
        long[] longs = {0, 1, -1, 31, 32, 64, 0xffffffffL, 0x80000000L, 0x1234567800000000L,
                0x7654321080000021L, 0x4000004000000001L, Long.MIN_VALUE, Long.MAX_VALUE};
        for (int i = 0; i < longs.length; i++) {
            for (int j = 0; j < longs.length; j++) {
                integers(longs[i], longs[j]);
            }
            System.out.println(h);
        }
        double[] doubles = {0.0, -0.0, 0.0 / 0.0, 1.0 / 0.0, -1.0 / 0.0, 2.75, -2.75, 3e9, -3e9,
                1e19, 1e-42, Double.MIN_VALUE};
        for (int i = 0; i < doubles.length; i++) {
            for (int j = 0; j < doubles.length; j++) {
                floating(doubles[i], doubles[j]);
            }
            System.out.println(h);
        }
    }
}
//out: 109915356381425693
//out: -2603825239113489159
//out: -7914173761332213463
//out: 1916436224779017365
//out: 4713442231960230237
//out: 1849181099466236935
//out: -42522314788544579
//out: -2078125646081170649
//out: 2380653207014329305
//out: 2293792153579961061
//out: 8670403159492840808
//out: 278238129931840458
//out: -6916027732815055876
//out: 8139868694359308201
//out: 4514210869012733206
//out: -9193275932331570995
//out: -3532107846653700953
//out: 5944587554783187954
//out: -4203285399901331298
//out: -7861087809383254286
//out: 6082707786494860425
//out: 1804902543122263200
//out: 8070264704160930299
//out: -616846817465493427
//out: -516867625667205575
