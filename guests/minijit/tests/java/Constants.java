// Literals, constant expressions, and the types that Java gives them.
public class Constants {
    static final int SHIFT = Limits.BITS - 1;
    static final byte SMALL = SHIFT * 4;

    static class Limits { static final int BITS = 0b10_0000; }

    static void show(char value) { System.out.println(value); }
    static void show(long value) { System.out.println(value); }

    public static void main(String... args) {
        show(-2147483648 + 0xFFFF_FFFF + 017 + SMALL);
        show(-9223372036854775808L / -1 + (1 << SHIFT + 2) + (1L << -1) + (-8 >>> 1L));
        show(Float.floatToIntBits(1e-45f + .5F + 0x1.8p1f + 16777217));
        show(Double.doubleToLongBits(1d / 3 + 1.e2 + 5.5 % -2 + Double.MIN_VALUE));
        show((int) Float.MAX_VALUE + (long) Double.NaN + (byte) 1e10 + (char) -1.5 + (short) 70000L);
        show(Byte.MIN_VALUE + Short.MAX_VALUE + Character.MAX_VALUE + Long.MAX_VALUE);
        final int known = 66;
        int unknown = 66;
        char letter = known;
        show(args.length == 0 ? letter : known);
        show(args.length == 0 ? letter : unknown);
        show(+letter);
        letter /= 0.9;
        show(letter++);
        show(letter);
        System.out.println(0.1f == 0.1 || 16777217 != 16777216f || Float.NaN <= Float.NaN);
    }
}
//out: -2147483510
//out: 2147483646
//out: 1266679810
//out: 4636866300718962005
//out: 2147553645
//out: -9223372036854677635
//out: B
//out: 66
//out: 66
//out: I
//out: J
//out: false
