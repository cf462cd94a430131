// Every type in memory, at a fixed and at a computed address, with values whose top bit is set;
// and the operations that the other files have only with a constant operand.
public class LoadsAndStores {
    static boolean[] z = new boolean[3];
    static byte[] b = new byte[3];
    static short[] s = new short[3];
    static char[] c = new char[3];
    static int[] n = new int[3];
    static long[] l = new long[3];
    static float[] f = new float[3];
    static double[] d = new double[3];
    static Object[] o = new Object[3];
    static long h;

    static void mix(long value) {
        h = h * 1000003 + value;
    }

    static void fill(boolean[] z, byte[] b, short[] s, char[] c, int[] n, long[] l, float[] f,
            double[] d, Object[] o, int x) {
        for (int i = 1; i < 3; i++) {
            z[i] = x < i; b[i] = (byte) x; s[i] = (short) x; c[i] = (char) x; n[i] = x;
            l[i] = -(long) x; f[i] = x; d[i] = x; o[i] = b;
            x = x * 3 - 1;
        }
        z[0] = x > 0; b[0] = (byte) x; s[0] = (short) x; c[0] = (char) x; f[0] = x; d[0] = x;
    }

    static void read(boolean[] z, byte[] b, short[] s, char[] c, int[] n, long[] l, float[] f,
            double[] d, Object[] o, int count) {
        long sum = (z[0] ? 1L : 0L) + b[0] + s[0] + c[0] + (long) f[0] + (long) d[0];
        for (int i = 1; i < count; i++) {
            sum = sum * 31 + (z[i] ? 1 : 0) + b[i] + s[i] + c[i] + n[i] + l[i];
            sum = sum * 31 + (long) (f[i] - f[0] / f[i]) + (long) (d[i] - d[0]);
            sum = sum * 31 + (b[count - i] & 255) + (n[i] & 0xffff) + (o[i] == b ? 1 : 0);
            sum = sum * 31 + ((n[i] & s[i]) + (n[i] | c[i]) + (n[i] ^ b[i]));
            sum = sum * 31 + l[i] / 0x123456789L + l[i] % 1000000007L;
        }
        mix(sum);
    }

    static int classes(int from, int to) {
        int total = 0;
        for (int ch = from; ch < to; ch++) {
            total = total * 3 + (Character.isDigit(ch) ? 1 : 0) + (Character.isLowerCase(ch) ? 2 : 0)
                    + (Character.isUpperCase(ch) ? 4 : 0) + (Character.isWhitespace(ch) ? 8 : 0);
        }
        return total;
    }

    public static void main(String[] args) {
        for (int x = -0x7f7f; x < 0x10000; x += 0x8001) {
            fill(z, b, s, c, n, l, f, d, o, x);
            read(z, b, s, c, n, l, f, d, o, z.length);
            System.out.println(h);
        }
        System.out.println(classes(-2, 0x132));
        byte[] large = new byte[40000];
        System.out.println(large[39997 + z.length - 1]);
        if (z.length == 3) {
            large[-1] = 0;
        }
    }
}
//out: 70565493443844529
//out: -7804787576011936530
//out: -4623291618608988754
//out: 2049659520
//out: 0
//throws: java.lang.ArrayIndexOutOfBoundsException
