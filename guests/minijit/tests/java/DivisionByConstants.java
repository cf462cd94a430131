// Division by constants becomes multiplication; the variable divisor is the check.
public class DivisionByConstants {
    static int divisor(int d) { return identity[0] + d; }
    static int[] identity = {0};

    static int wrong(int x) {
        int sum = x / 2 + x / 3 + x / 7 + x / -10 + x / 641 + x / 0x40000001 + x / Integer.MAX_VALUE
            + x % 8 + x % -7 + (x >>> 1) % 16 + (x >>> 1) / 14;
        int real = x / divisor(2) + x / divisor(3) + x / divisor(7) + x / divisor(-10) + x / divisor(641)
            + x / divisor(0x40000001) + x / divisor(Integer.MAX_VALUE)
            + x % divisor(8) + x % divisor(-7) + (x >>> 1) % divisor(16) + (x >>> 1) / divisor(14);
        return sum == real ? 0 : 1;
    }

    static long quotients(long x) {
        return x / 4 ^ x / 3 * 5 ^ x / -7 * 9 ^ x % 1000000007 ^ x / Long.MAX_VALUE ^ x / Long.MIN_VALUE << 1
            ^ x % 0x4000000000000001L;
    }

    public static void main(String[] args) {
        int wrong = 0;
        long hash = 0;
        for (long edge : new long[] {0, 7, 641, 0x40000001, Integer.MAX_VALUE, 1L << 62, Long.MAX_VALUE}) {
            for (int delta = -1; delta <= 1; delta++) {
                wrong += wrong((int) (edge + delta)) + wrong((int) -(edge + delta));
                hash = hash * 31 + quotients(edge + delta) * 7 + quotients(-(edge + delta));
            }
        }
        System.out.println(wrong);
        System.out.println(hash);
    }
}
//out: 0
//out: 5297004277896536672
