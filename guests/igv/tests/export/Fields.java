public class Fields {
    static int iFld;
    static int[] iArrFld = new int[3];
    static int[][] iArrFld2 = new int[5][6];
    static Object untyped = new int[1];
    long[][][] cube;

    Fields() {
        cube = new long[1][1][1];
    }

    static int example() {
        iFld = 1;
        iArrFld[2] = 3;
        int x = iArrFld2[4][5];
        return x;
    }

    void instance() {
        cube[0][0][0] = 1;
    }

    static int cast() {
        return ((int[]) untyped)[0];
    }

    static void parameter(int[][] rows, int[] row) {
        row[0] = rows[1][2];
    }

    static int phi(boolean first) {
        return (first ? iArrFld : new int[1])[0];
    }

    static int sum(int[] values) {
        int sum = 0;
        for (int i = 0; i < values.length; i++) sum += twice(values[i]);
        return sum;
    }

    static int twice(int value) {
        return 2 * value;
    }

    public static void main(String[] args) {
        System.out.println(example() + sum(iArrFld));
    }
}
