//no-stress: too many safepoints
// Constants on both sides of every limit of an immediate or a displacement.
public class ImmediateLimits {
    static long mix(long h, long a, long b, long c) {
        return ((h * 31 + a) * 31 + b) * 31 + c;
    }

    static long ints(int x) {
        long h = 0;
        h = mix(h, x + 127, x - 127, x * 127) + (x < 127 ? 1 : 0);
        h = mix(h, x & 127, x | 127, x ^ 127);
        h = mix(h, x + 128, x - 128, x * 128) + (x < 128 ? 1 : 0);
        h = mix(h, x & 128, x | 128, x ^ 128);
        h = mix(h, x + -128, x - -128, x * -128) + (x < -128 ? 1 : 0);
        h = mix(h, x & -128, x | -128, x ^ -128);
        h = mix(h, x + -129, x - -129, x * -129) + (x < -129 ? 1 : 0);
        h = mix(h, x & -129, x | -129, x ^ -129);
        h = mix(h, x + 255, x - 255, x * 255) + (x < 255 ? 1 : 0);
        h = mix(h, x & 255, x | 255, x ^ 255);
        h = mix(h, x + 256, x - 256, x * 256) + (x < 256 ? 1 : 0);
        h = mix(h, x & 256, x | 256, x ^ 256);
        h = mix(h, x + 32767, x - 32767, x * 32767) + (x < 32767 ? 1 : 0);
        h = mix(h, x & 32767, x | 32767, x ^ 32767);
        h = mix(h, x + 32768, x - 32768, x * 32768) + (x < 32768 ? 1 : 0);
        h = mix(h, x & 32768, x | 32768, x ^ 32768);
        h = mix(h, x + -32768, x - -32768, x * -32768) + (x < -32768 ? 1 : 0);
        h = mix(h, x & -32768, x | -32768, x ^ -32768);
        h = mix(h, x + -32769, x - -32769, x * -32769) + (x < -32769 ? 1 : 0);
        h = mix(h, x & -32769, x | -32769, x ^ -32769);
        h = mix(h, x + 65535, x - 65535, x * 65535) + (x < 65535 ? 1 : 0);
        h = mix(h, x & 65535, x | 65535, x ^ 65535);
        h = mix(h, x + 65536, x - 65536, x * 65536) + (x < 65536 ? 1 : 0);
        h = mix(h, x & 65536, x | 65536, x ^ 65536);
        h = mix(h, x + 0x7fffffff, x - 0x7fffffff, x * 0x7fffffff) + (x < 0x7fffffff ? 1 : 0);
        h = mix(h, x & 0x7fffffff, x | 0x7fffffff, x ^ 0x7fffffff);
        h = mix(h, x + 0x80000000, x - 0x80000000, x * 0x80000000) + (x < 0x80000000 ? 1 : 0);
        h = mix(h, x & 0x80000000, x | 0x80000000, x ^ 0x80000000);
        return h;
    }

    static long longs(long x) {
        long h = 0;
        h = mix(h, x + 127L, x - 127L, x * 127L) + (x < 127L ? 1 : 0);
        h = mix(h, x & 127L, x | 127L, x ^ 127L);
        h = mix(h, x + 128L, x - 128L, x * 128L) + (x < 128L ? 1 : 0);
        h = mix(h, x & 128L, x | 128L, x ^ 128L);
        h = mix(h, x + -129L, x - -129L, x * -129L) + (x < -129L ? 1 : 0);
        h = mix(h, x & -129L, x | -129L, x ^ -129L);
        h = mix(h, x + 32767L, x - 32767L, x * 32767L) + (x < 32767L ? 1 : 0);
        h = mix(h, x & 32767L, x | 32767L, x ^ 32767L);
        h = mix(h, x + 32768L, x - 32768L, x * 32768L) + (x < 32768L ? 1 : 0);
        h = mix(h, x & 32768L, x | 32768L, x ^ 32768L);
        h = mix(h, x + -32769L, x - -32769L, x * -32769L) + (x < -32769L ? 1 : 0);
        h = mix(h, x & -32769L, x | -32769L, x ^ -32769L);
        h = mix(h, x + 65535L, x - 65535L, x * 65535L) + (x < 65535L ? 1 : 0);
        h = mix(h, x & 65535L, x | 65535L, x ^ 65535L);
        h = mix(h, x + 65536L, x - 65536L, x * 65536L) + (x < 65536L ? 1 : 0);
        h = mix(h, x & 65536L, x | 65536L, x ^ 65536L);
        h = mix(h, x + 0x7fffffffL, x - 0x7fffffffL, x * 0x7fffffffL) + (x < 0x7fffffffL ? 1 : 0);
        h = mix(h, x & 0x7fffffffL, x | 0x7fffffffL, x ^ 0x7fffffffL);
        h = mix(h, x + 0x80000000L, x - 0x80000000L, x * 0x80000000L) + (x < 0x80000000L ? 1 : 0);
        h = mix(h, x & 0x80000000L, x | 0x80000000L, x ^ 0x80000000L);
        h = mix(h, x + -0x80000000L, x - -0x80000000L, x * -0x80000000L) + (x < -0x80000000L ? 1 : 0);
        h = mix(h, x & -0x80000000L, x | -0x80000000L, x ^ -0x80000000L);
        h = mix(h, x + -0x80000001L, x - -0x80000001L, x * -0x80000001L) + (x < -0x80000001L ? 1 : 0);
        h = mix(h, x & -0x80000001L, x | -0x80000001L, x ^ -0x80000001L);
        h = mix(h, x + 0xffffffffL, x - 0xffffffffL, x * 0xffffffffL) + (x < 0xffffffffL ? 1 : 0);
        h = mix(h, x & 0xffffffffL, x | 0xffffffffL, x ^ 0xffffffffL);
        h = mix(h, x + 0x100000000L, x - 0x100000000L, x * 0x100000000L) + (x < 0x100000000L ? 1 : 0);
        h = mix(h, x & 0x100000000L, x | 0x100000000L, x ^ 0x100000000L);
        h = mix(h, x + -0x100000000L, x - -0x100000000L, x * -0x100000000L) + (x < -0x100000000L ? 1 : 0);
        h = mix(h, x & -0x100000000L, x | -0x100000000L, x ^ -0x100000000L);
        h = mix(h, x + 0xffffffffffL, x - 0xffffffffffL, x * 0xffffffffffL) + (x < 0xffffffffffL ? 1 : 0);
        h = mix(h, x & 0xffffffffffL, x | 0xffffffffffL, x ^ 0xffffffffffL);
        h = mix(h, x + Long.MIN_VALUE, x - Long.MIN_VALUE, x * Long.MIN_VALUE) + (x < Long.MIN_VALUE ? 1 : 0);
        h = mix(h, x & Long.MIN_VALUE, x | Long.MIN_VALUE, x ^ Long.MIN_VALUE);
        return h;
    }

    static void displacements(long[] a, int i) {
        a[510] = -32768;
        a[511] = 32767;
        a[4094] = 32768;
        a[4095] = 4;
        a[65534] = 5;
        a[65535] = 6;
        a[i + 65535] = 7;
    }

    public static void main(String[] args) {
        long[] values = {0, -1, 127, -129, 32768, 0x7fffffffL, 0x80000000L, 0x123456789abcdef0L};
        for (int i = 0; i < values.length; i++) {
            System.out.println(ints((int) values[i]));
            System.out.println(longs(values[i]));
        }
        long[] a = new long[65537];
        displacements(a, values.length - 7);
        long h = 0;
        for (int i = 0; i < a.length; i++) {
            h += a[i] * i;
        }
        System.out.println(h);
    }
}
//out: -1701888364821219867
//out: 1666182036365740647
//out: 6529983424855382238
//out: 6852373736456725214
//out: -1983350859363290561
//out: -8951429023753218305
//out: -7588100853475346947
//out: -8409856451975434658
//out: -6866290940281770389
//out: -5057473599115985173
//out: 8400892202446538695
//out: -3596209841368210939
//out: -874352781997627935
//out: 583206086706969583
//out: 7226864647455288945
//out: 8268143086630721346
//out: 135380461
