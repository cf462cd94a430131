// The divide guards. QEMU's POWER gives Java's answer for MIN / -1 by luck and never traps on
// zero, so only the code shows whether they are there.
public class Division {
    // s390x divides an int as a long, which cannot overflow.
    @Test
    @IR(counts = {IRNode.DIV_BY_ZERO_TRAP, "1"})
    @IR(counts = {"cmpwi \\w+,\\w+,-1\\n.* b(eq|ne) (.*\\n)*.* divw ", "1", " neg ", "1"},
        phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"ppc", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "dsgfr", "1"}, failOn = {IRNode.MACH_NODE, "divI_reg_reg_guarded"},
        applyIfPlatform = {"s390", "true"})
    static int divideInt(int a, int b) {
        return a / b;
    }

    @Test
    @IR(counts = {IRNode.DIV_BY_ZERO_TRAP, "1", IRNode.MACH_NODE, "divL_reg_reg_guarded", "1"})
    @IR(counts = {"cmpdi \\w+,\\w+,-1\\n.* b(eq|ne) (.*\\n)*.* divd ", "1", " neg ", "1"},
        phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"ppc", "true"})
    @IR(counts = {"cgij(e|lh) %r\\d+,-1,(.*\\n)*.* dsgr ", "1", " lcgr ", "1"},
        phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"s390", "true"})
    static long divideLong(long a, long b) {
        return a / b;
    }

    @Test
    @IR(counts = {IRNode.DIV_BY_ZERO_TRAP, "1"})
    @IR(counts = {IRNode.MACH_NODE, "modI_reg_reg_guarded", "1"}, applyIfPlatform = {"ppc", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "modsw", "1"}, applyIfCPUFeature = {"power9", "true"})
    @IR(failOn = {IRNode.INSTRUCTION, "modsw"}, applyIfCPUFeature = {"power9", "false"})
    static int remainderInt(int a, int b) {
        return a % b;
    }

    @Test
    @IR(counts = {IRNode.DIV_BY_ZERO_TRAP, "1", IRNode.MACH_NODE, "modL_reg_reg_guarded", "1"})
    @IR(counts = {"(cmpdi|cgij\\w+) .*,-1\\b", "1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY)
    static long remainderLong(long a, long b) {
        return a % b;
    }

    @Test
    @IR(counts = {IRNode.DIV_BY_ZERO_TRAP, "1"})
    static int oneZeroCheckServesBoth(int a, int b) {
        return a / b + a % b;
    }

    @Test
    @IR(failOn = {IRNode.TRAP, IRNode.MACH_NODE, "divL_reg_reg_guarded"})
    static long aConstantDivisorNeedsNoGuard(long a) {
        return a / 3;
    }
}
