// Tests that are also run, in each of the ways to ask for that.
//scenario: Inline=false UseCompressedOops=false
import compiler.lib.ir_framework.*;
import jdk.test.lib.Asserts;

public class Runs {
    static class Point {
        static int start = square(3);
        int x = start;
    }

    static int rounds, changes, previous, kept;
    int count;

    static int square(int n) { return n * n; }

    @Test
    @Arguments({Argument.NUMBER_42, Argument.NUMBER_MINUS_42, Argument.MAX, Argument.MIN, Argument.DEFAULT})
    @IR(failOn = IRNode.DIV)
    @Warmup(0)
    static long constants(byte a, double b, char c, long d, Point point) {
        return a / 7 + (long) b + c + d + point.x;
    }

    @Check(test = "constants")
    static void checkConstants(long result) {
        Asserts.assertEQ(result, 6 - 42 + 65535 + Long.MIN_VALUE + 9);
    }

    // The test and its check share one object, and the default warm-up.
    @Test
    @IR(counts = {IRNode.STORE_OF_FIELD, "count", "1"})
    void increment() { count++; }

    @Check(test = "increment", when = CheckAt.COMPILED)
    boolean hasRunOnceMoreThanTheWarmUp() { return count == 2001; }

    @Test
    @Arguments(values = {Argument.BOOLEAN_TOGGLE_FIRST_TRUE, Argument.BOOLEAN_TOGGLE_FIRST_FALSE, Argument.TRUE})
    @Warmup(5)
    static boolean toggles(boolean a, boolean b, boolean c) { return a & !b & c; }

    @Check(test = "toggles")
    static void checkToggles(boolean result, TestInfo info) {
        Asserts.assertEQ(info.isWarmUp(), rounds < 5);
        Asserts.assertEQ(result, rounds++ % 2 == 0);
    }

    @Test
    @Arguments({Argument.RANDOM_EACH, Argument.RANDOM_ONCE, Argument.RANDOM_EACH, Argument.RANDOM_EACH, Argument.DEFAULT})
    @Warmup(20)
    static float random(int each, int once, short narrow, float real, Object object) {
        if (each != previous) changes++;
        if (rounds++ > 0) Asserts.assertEQ(once, kept);
        previous = each;
        kept = once;
        Asserts.assertNotNull(object);
        Asserts.assertLTE(narrow, Short.MAX_VALUE);
        return real / narrow;
    }

    @Check(test = "random", when = CheckAt.COMPILED)
    static void checkRandom() { Asserts.assertEQ(changes, 21); }

    @Test
    @IR(failOn = IRNode.RANGE_CHECK)
    static int sum(int[] values) {
        int sum = 0;
        for (int i = 0; i < values.length; i++) sum += values[i];
        return sum;
    }

    @Test
    static double nothing(double zero) { return zero / zero; }

    @Run(test = {"sum", "nothing"})
    @Warmup(2)
    static void both(RunInfo info) {
        Asserts.assertEQ(sum(new int[] {1, 2, rounds}), 3 + rounds);
        Asserts.assertEQ(nothing(0), Double.NaN);
        Asserts.assertTrue(info.isWarmUp() == rounds++ < 2);
    }

    @Test
    static int alone() { return ++rounds; }

    @Run(test = "alone", mode = RunMode.STANDALONE)
    static boolean once() { return alone() == 1; }
}
