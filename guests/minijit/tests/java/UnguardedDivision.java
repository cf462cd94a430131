//flag: ReduceStrength=false
// A constant divisor other than -1 needs no guard.
public class UnguardedDivision {
    public static void main(String[] args) {
        for (long x : new long[] {Long.MIN_VALUE, 0x180000000L, -50, 50}) {
            System.out.println(x / -7L + x % 7L * 1000 + (int) x / 7 * 31L + (int) x % -7 * 100);
        }
    }
}
//out: 1317624576693538401
//out: -10430629052
//out: -1310
//out: 1310
