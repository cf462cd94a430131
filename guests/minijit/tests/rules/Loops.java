// Loop optimisations. A counted loop becomes a main loop, unrolled and without range checks, and a
// post loop that keeps them.
public class Loops {
    int field;

    @Test
    @IR(counts = {IRNode.COUNTED_LOOP, ">= 1"}, failOn = IRNode.SAFEPOINT)
    static int aCountedLoopDoesNotPoll(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum ^= i;
        return sum;
    }

    @Test
    @IR(counts = {IRNode.SAFEPOINT, "1"}, failOn = IRNode.COUNTED_LOOP)
    static int anyOtherLoopPolls(int n) {
        while (n != 1) n = n * 3 + 1 >> 1;
        return n;
    }

    @Test
    @IR(counts = {IRNode.XOR_I, "1"}, phase = CompilePhase.AFTER_CLOOPS)
    @IR(counts = {IRNode.COUNTED_LOOP_MAIN, "1", IRNode.XOR_I, "> 2"})
    static int unrolled(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum ^= i;
        return sum;
    }

    @Test
    @IR(counts = {IRNode.RANGE_CHECK, "1"}, phase = CompilePhase.AFTER_PARSING)
    @IR(failOn = IRNode.RANGE_CHECK)
    static int boundedByTheLength(int[] values) {
        int sum = 0;
        for (int i = 0; i < values.length; i++) sum += values[i];
        return sum;
    }

    @Test
    @IR(counts = {IRNode.COUNTED_LOOP_MAIN, "1", IRNode.STORE_I, "> 2", IRNode.RANGE_CHECK, "<= 2"})
    static void boundedByAParameter(int[] values, int n) {
        for (int i = 0; i < n; i++) values[i] = i;
    }

    @Test
    @IR(counts = {IRNode.RANGE_CHECK, ">= 1"})
    static int anUnknownIndexStaysChecked(int[] values, int[] indices) {
        int sum = 0;
        for (int i = 0; i < indices.length; i++) sum += values[indices[i]];
        return sum;
    }

    // In the listing, a comment starts each block.
    @Test
    @IR(counts = {"# B0\\n[^#]* (mullw|msr) ", "1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY)
    static int invariantArithmeticIsInTheFirstBlock(int a, int b, int n) {
        while (n != 1) n = (n >> 1) ^ a * b;
        return n;
    }

    @Test
    @IR(counts = {"# B0\\n[^#]* (mullw|msr|msy) ", "1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY)
    static int soAreAnInvariantLoadAndItsNullCheck(Loops holder, int a, int n) {
        do n = (n >> 1) ^ holder.field * a; while (n != 1);
        return n;
    }

    @Test
    @IR(counts = {IRNode.MUL_I, "1"})
    @IR(failOn = "# B0\\n[^#]* (mullw|msr|msy) ", phase = CompilePhase.PRINT_OPTO_ASSEMBLY)
    static void aLoadOfWhatTheLoopStoresStaysInside(Loops holder, Loops other, int n) {
        do other.field = n = holder.field * n; while (n != 1);
    }
}
