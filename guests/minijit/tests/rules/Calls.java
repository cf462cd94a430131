// The form of a call whose callee is in reach.
public class Calls {
    @Test
    @IR(counts = {"Calls.opaque\\n(.* nopr .*\\n)+.* brasl ", "1"}, failOn = " basr ",
        phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"s390", "true"})
    @IR(counts = {"Calls.opaque\\n.* bl ", "1"}, failOn = " bctrl",
        phase = CompilePhase.PRINT_OPTO_ASSEMBLY, applyIfPlatform = {"ppc", "true"})
    static void near() {
        opaque();
    }

    @DontInline
    static void opaque() {
    }
}
