// Value numbering, folding, strength reduction, conditional moves and inlining.
public class Arithmetic {
    static int field;

    @Test
    @IR(counts = {IRNode.MUL_I, "2"}, phase = CompilePhase.AFTER_PARSING)
    @IR(counts = {IRNode.MUL_I, "1"})
    static int commonSubexpression(int a, int b) {
        return a * b + a * b;
    }

    @Test
    @IR(counts = {IRNode.ADD_L, "1"})
    static long commutedOperands(long a, long b) {
        return (a + b) * (b + a);
    }

    @Test
    @IR(failOn = {IRNode.ADD, IRNode.MUL, IRNode.LSHIFT})
    @IR(counts = {"ConI .*#int:42", "1"}, phase = CompilePhase.PRINT_IDEAL)
    static int constants() {
        int six = 6;
        return six * (six + 1);
    }

    @Test
    @IR(failOn = {IRNode.ADD, IRNode.SUB, IRNode.MUL, IRNode.XOR, IRNode.OR, IRNode.AND})
    static int identities(int a) {
        return ((a + 0) * 1 | (a - a)) & -1;
    }

    // -0.0 + 0.0 is 0.0, so this is no identity.
    @Test
    @IR(counts = {IRNode.ADD_D, "1"})
    static double addingZeroToADoubleStays(double a) {
        return a + 0.0;
    }

    @Test
    @IR(failOn = {IRNode.IF, IRNode.STORE})
    static void deadBranch() {
        int one = 1;
        if (one > 2) field = 1;
    }

    @Test
    @IR(failOn = IRNode.MUL, counts = {IRNode.LSHIFT_I, "1"})
    static int multiplyByPowerOfTwo(int a) {
        return a * 8;
    }

    @Test
    @IR(failOn = {IRNode.DIV, IRNode.MOD, IRNode.DIV_BY_ZERO_TRAP})
    static int divideByConstants(int a) {
        return a / 7 + a % 16;
    }

    @Test
    @IR(failOn = IRNode.DIV, counts = {IRNode.MUL_HI_L, "1"})
    static long divideLongByConstant(long a) {
        return a / 10;
    }

    @Test
    @IR(failOn = IRNode.IF, counts = {IRNode.CMOVE_I, "1"})
    @IR(counts = {IRNode.INSTRUCTION, "isel", "1"}, applyIfPlatform = {"ppc", "true"})
    @IR(counts = {" locg?r", "1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"s390", "true"})
    static int minimum(int a, int b) {
        return a < b ? a : b;
    }

    @Test
    @IR(counts = {IRNode.IF, "1"})
    static void dominatedTest(int a, int b) {
        if (a < b) {
            opaque();
            if (a < b) opaque();
        }
    }

    @Test
    @IR(counts = {IRNode.CALL_OF_METHOD, "square", "1"}, phase = CompilePhase.AFTER_PARSING)
    @IR(failOn = IRNode.CALL, counts = {IRNode.MUL_I, "1"})
    static int smallMethodIsInlined(int a) {
        return square(a);
    }

    @Test
    @IR(failOn = {IRNode.CALL, IRNode.MUL})
    static int inlinedArgumentFolds() {
        return square(square(3));
    }

    static int square(int a) {
        return a * a;
    }

    @DontInline
    static void opaque() {
    }
}
