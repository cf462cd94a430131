// Arrays of every element type, nested arrays, literals and aliasing.
public class Arrays {
    static int[] table = {3, 1, 4, 1, 5,};
    static int[][] triangle = {{1}, {1, 1}, {1, 2, 1}, {}};
    static int calls;

    static int next() { return calls++; }

    static void addInto(int[] to, int[] from) {
        for (int i = 1; i < to.length; i++) to[i] += from[i - 1];
    }

    static long sum(int[][] rows) {
        long sum = 0;
        for (int[] row : rows) for (long value : row) sum = sum * 3 + value;
        return sum;
    }

    public static void main(String[] args) {
        boolean[] flags = new boolean[2];
        byte[] bytes = {(byte) 200, 127};
        short shorts[] = {(short) 40000, -1};
        char[] chars = {'\uffff', 'a'};
        long[] longs = {Long.MIN_VALUE, 1L << 40};
        float[] floats = {1.5f, 2};
        double[] doubles = new double[] {0.1, 1e300};
        flags[1] ^= true;
        bytes[1]++;
        shorts[1] >>>= 1;
        chars[1] += 1.9;
        System.out.println(flags[0] != flags[1]);
        System.out.println(bytes[0] * 1000 + bytes[1]);
        System.out.println(shorts[0] * 10 + shorts[1]);
        System.out.println(chars[0] + 0);
        System.out.println(chars[1]);
        System.out.println(longs[0] + longs[1]);
        System.out.println(Float.floatToIntBits(floats[0] * floats[1]));
        System.out.println(Double.doubleToLongBits(doubles[0] * doubles[1]));
        System.out.println(args.length);

        addInto(table, table);
        System.out.println(table[4]);
        System.out.println(sum(triangle));

        table[next()] += table[next()]++ * 10;
        int[] indexes = {0, 1};
        table[indexes[0]++]++;
        triangle[indexes[1]++][indexes[0]--] -= 7;
        System.out.println(table[0] * 100 + table[1]);
        System.out.println(sum(triangle) + calls + indexes[0] + indexes[1]);

        long[][][] cube = new long[2][3][4];
        cube[1][2][3] = 7;
        cube[0] = cube[1];
        cube[0][2][3] *= 6;
        System.out.println(cube[1][2][3] + cube.length * cube[0].length * cube[0][0].length);
        int[][] ragged = new int[3][];
        System.out.println(ragged[2] == null);
        System.out.println(new int[0][5].length);
    }
}
//out: true
//out: -56128
//out: -255361
//out: 65535
//out: b
//out: -9223370937343148032
//out: 1077936128
//out: 9080133147627747248
//out: 0
//out: 14
//out: 367
//out: 4405
//out: 182
//out: 66
//out: true
//out: 0
