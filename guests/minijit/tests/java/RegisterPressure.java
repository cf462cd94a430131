// More live integers, doubles and references than either machine has registers. They rotate on
// every turn of a loop that allocates, so the allocator must break cycles of spilled values.
public class RegisterPressure {
    static long churn(int turns, long seed) {
        long a0 = seed * 2, a1 = seed * 3, a2 = seed * 4, a3 = seed * 5, a4 = seed * 6,
                a5 = seed * 7, a6 = seed * 8, a7 = seed * 9, a8 = seed * 10, a9 = seed * 11,
                a10 = seed * 12, a11 = seed * 13, a12 = seed * 14, a13 = seed * 15,
                a14 = seed * 16, a15 = seed * 17, a16 = seed * 18, a17 = seed * 19,
                a18 = seed * 20, a19 = seed * 21, a20 = seed * 22, a21 = seed * 23,
                a22 = seed * 24, a23 = seed * 25, a24 = seed * 26, a25 = seed * 27;
        double d0 = seed + 0, d1 = seed + 1, d2 = seed + 2, d3 = seed + 3, d4 = seed + 4,
                d5 = seed + 5, d6 = seed + 6, d7 = seed + 7, d8 = seed + 8, d9 = seed + 9,
                d10 = seed + 10, d11 = seed + 11, d12 = seed + 12, d13 = seed + 13,
                d14 = seed + 14, d15 = seed + 15, d16 = seed + 16, d17 = seed + 17,
                d18 = seed + 18, d19 = seed + 19, d20 = seed + 20, d21 = seed + 21,
                d22 = seed + 22, d23 = seed + 23, d24 = seed + 24, d25 = seed + 25,
                d26 = seed + 26, d27 = seed + 27, d28 = seed + 28, d29 = seed + 29,
                d30 = seed + 30, d31 = seed + 31, d32 = seed + 32, d33 = seed + 33;
        int[] r0 = new int[1], r1 = new int[2], r2 = new int[3], r3 = new int[4],
                r4 = new int[5], r5 = new int[6];
        for (int turn = 0; turn < turns; turn++) {
            long a = a0 ^ turn;
            a0 = a1; a1 = a2; a2 = a3; a3 = a4; a4 = a5; a5 = a6; a6 = a7; a7 = a8; a8 = a9;
            a9 = a10; a10 = a11; a11 = a12; a12 = a13; a13 = a14; a14 = a15; a15 = a16;
            a16 = a17; a17 = a18; a18 = a19; a19 = a20; a20 = a21; a21 = a22; a22 = a23;
            a23 = a24; a24 = a25; a25 = a * 3;
            double d = d0;
            d0 = d1; d1 = d2; d2 = d3; d3 = d4; d4 = d5; d5 = d6; d6 = d7; d7 = d8; d8 = d9;
            d9 = d10; d10 = d11; d11 = d12; d12 = d13; d13 = d14; d14 = d15; d15 = d16;
            d16 = d17; d17 = d18; d18 = d19; d19 = d20; d20 = d21; d21 = d22; d22 = d23;
            d23 = d24; d24 = d25; d25 = d26; d26 = d27; d27 = d28; d28 = d29; d29 = d30;
            d30 = d31; d31 = d32; d32 = d33; d33 = d + turn;
            int[] r = new int[r0.length + 1];
            r[0] = r0[0] + (int) a;
            r0 = r1; r1 = r2; r2 = r3; r3 = r4; r4 = r5; r5 = r;
        }
        long h = 0;
        h = h * 31 + a0; h = h * 31 + a1; h = h * 31 + a2; h = h * 31 + a3; h = h * 31 + a4;
        h = h * 31 + a5; h = h * 31 + a6; h = h * 31 + a7; h = h * 31 + a8; h = h * 31 + a9;
        h = h * 31 + a10; h = h * 31 + a11; h = h * 31 + a12; h = h * 31 + a13;
        h = h * 31 + a14; h = h * 31 + a15; h = h * 31 + a16; h = h * 31 + a17;
        h = h * 31 + a18; h = h * 31 + a19; h = h * 31 + a20; h = h * 31 + a21;
        h = h * 31 + a22; h = h * 31 + a23; h = h * 31 + a24; h = h * 31 + a25;
        double sum = 0;
        sum = sum * 1.5 + d0; sum = sum * 1.5 + d1; sum = sum * 1.5 + d2; sum = sum * 1.5 + d3;
        sum = sum * 1.5 + d4; sum = sum * 1.5 + d5; sum = sum * 1.5 + d6; sum = sum * 1.5 + d7;
        sum = sum * 1.5 + d8; sum = sum * 1.5 + d9; sum = sum * 1.5 + d10;
        sum = sum * 1.5 + d11; sum = sum * 1.5 + d12; sum = sum * 1.5 + d13;
        sum = sum * 1.5 + d14; sum = sum * 1.5 + d15; sum = sum * 1.5 + d16;
        sum = sum * 1.5 + d17; sum = sum * 1.5 + d18; sum = sum * 1.5 + d19;
        sum = sum * 1.5 + d20; sum = sum * 1.5 + d21; sum = sum * 1.5 + d22;
        sum = sum * 1.5 + d23; sum = sum * 1.5 + d24; sum = sum * 1.5 + d25;
        sum = sum * 1.5 + d26; sum = sum * 1.5 + d27; sum = sum * 1.5 + d28;
        sum = sum * 1.5 + d29; sum = sum * 1.5 + d30; sum = sum * 1.5 + d31;
        sum = sum * 1.5 + d32; sum = sum * 1.5 + d33;
        h = h * 31 + r0[0] + r0.length; h = h * 31 + r1[0] + r1.length;
        h = h * 31 + r2[0] + r2.length; h = h * 31 + r3[0] + r3.length;
        h = h * 31 + r4[0] + r4.length; h = h * 31 + r5[0] + r5.length;
        return h ^ Double.doubleToLongBits(sum);
    }

    public static void main(String[] args) {
        for (int turns = 0; turns < 45; turns += 11) {
            System.out.println(churn(turns, 1234567 + turns));
        }
    }
}
//out: 2409094812995619598
//out: -1855820222183897384
//out: -686338821704257180
//out: 5540316362809947269
//out: -8434580671740757578
