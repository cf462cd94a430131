// More integer and more floating-point arguments than either machine has registers for. Each call
// passes them on in another order, and allocates while the references among them are live.
public class ArgumentsOnTheStack {
    static class Box {
        int value;

        Box(int value) {
            this.value = value;
        }
    }

    static long pass(int depth,
            int p0, long p1, double p2, float p3, Box p4, byte p5, char p6, int p7, long p8,
            double p9, float p10, Box p11, byte p12, char p13, int p14, long p15, double p16,
            float p17, Box p18, byte p19, char p20, int p21, long p22, double p23, float p24,
            Box p25, byte p26, char p27, int p28, long p29, double p30, float p31, Box p32,
            byte p33, char p34, int p35, long p36, double p37, float p38, Box p39, byte p40,
            char p41, double d0, double d1, float f0) {
        long h = new Box(depth).value;
        if (depth > 0) {
            h = pass(depth - 1,
                    p7, p8, p9, p10, p11, p12, p13, p14, p15, p16, p17, p18, p19, p20, p21, p22,
                    p23, p24, p25, p26, p27, p28, p29, p30, p31, p32, p33, p34, p35, p36, p37,
                    p38, p39, p40, p41, p0, p1, p2, p3, p4, p5, p6, d1, d0, -f0);
        }
        h = h * 31 + p0; h = h * 31 + p1; h = h * 31 + (long) (p2 * 4);
        h = h * 31 + (long) (p3 * 2); h = h * 31 + p4.value; h = h * 31 + p5; h = h * 31 + p6;
        h = h * 31 + p7; h = h * 31 + p8; h = h * 31 + (long) (p9 * 4);
        h = h * 31 + (long) (p10 * 2); h = h * 31 + p11.value; h = h * 31 + p12;
        h = h * 31 + p13; h = h * 31 + p14; h = h * 31 + p15; h = h * 31 + (long) (p16 * 4);
        h = h * 31 + (long) (p17 * 2); h = h * 31 + p18.value; h = h * 31 + p19;
        h = h * 31 + p20; h = h * 31 + p21; h = h * 31 + p22; h = h * 31 + (long) (p23 * 4);
        h = h * 31 + (long) (p24 * 2); h = h * 31 + p25.value; h = h * 31 + p26;
        h = h * 31 + p27; h = h * 31 + p28; h = h * 31 + p29; h = h * 31 + (long) (p30 * 4);
        h = h * 31 + (long) (p31 * 2); h = h * 31 + p32.value; h = h * 31 + p33;
        h = h * 31 + p34; h = h * 31 + p35; h = h * 31 + p36; h = h * 31 + (long) (p37 * 4);
        h = h * 31 + (long) (p38 * 2); h = h * 31 + p39.value; h = h * 31 + p40;
        h = h * 31 + p41; h = h * 31 + (long) (d0 * 4); h = h * 31 + (long) (d1 * 4);
        h = h * 31 + (long) (f0 * 2);
        return h;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 4; n++) {
            System.out.println(pass(n,
                    n - 0, 1L << 33, 2.25, -3.5f, new Box(4), (byte) 115, (char) 65006, n - 7,
                    8L << 33, 9.25, -10.5f, new Box(11), (byte) 136, (char) 65013, n - 14,
                    15L << 33, 16.25, -17.5f, new Box(18), (byte) 157, (char) 65020, n - 21,
                    22L << 33, 23.25, -24.5f, new Box(25), (byte) 178, (char) 65027, n - 28,
                    29L << 33, 30.25, -31.5f, new Box(32), (byte) 199, (char) 65034, n - 35,
                    36L << 33, 37.25, -38.5f, new Box(39), (byte) 220, (char) 65041, 1e9, -7.75,
                    3.5f));
        }
    }
}
//out: -2215488431397972366
//out: -6526525843984832508
//out: -9130582398324409674
//out: -4249579960046937848
