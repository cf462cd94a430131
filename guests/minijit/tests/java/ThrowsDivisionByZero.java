// A division whose result is unused still throws.
public class ThrowsDivisionByZero {
    static long zero;

    public static void main(String[] args) {
        System.out.println(Double.doubleToLongBits(1.0 / zero));
        long unused = 7 % zero;
        System.out.println("not reached");
    }
}
//out: 9218868437227405312
//throws: java.lang.ArithmeticException
