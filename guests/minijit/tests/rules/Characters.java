// The character intrinsics on each CPU, with their flag on and off.
//scenario: UseCharacterCompareIntrinsics=false
public class Characters {
    @Test
    @IR(counts = {IRNode.DIGIT, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "cmprb", "1", IRNode.INSTRUCTION, "setb", "1"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    @IR(failOn = {IRNode.INSTRUCTION, "cmprb", IRNode.INSTRUCTION, "cmpeqb", IRNode.INSTRUCTION, "setb"},
        applyIfCPUFeature = {"power9", "false"})
    @IR(failOn = {IRNode.DIGIT, IRNode.INSTRUCTION, "cmprb"}, applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean isDigit(int c) {
        return Character.isDigit(c);
    }

    @Test
    @IR(counts = {IRNode.UPPER_CASE, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "cmprb", "2", IRNode.INSTRUCTION, "setb", "1"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    @IR(failOn = {IRNode.INSTRUCTION, "cmprb", IRNode.INSTRUCTION, "cmpeqb", IRNode.INSTRUCTION, "setb"},
        applyIfCPUFeature = {"power9", "false"})
    @IR(failOn = {IRNode.UPPER_CASE, IRNode.INSTRUCTION, "cmprb"}, applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean isUpperCase(int c) {
        return Character.isUpperCase(c);
    }

    @Test
    @IR(counts = {IRNode.LOWER_CASE, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "cmprb", "2", IRNode.INSTRUCTION, "cmpeqb", "1", IRNode.INSTRUCTION, "setb", "1"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    @IR(failOn = {IRNode.INSTRUCTION, "cmprb", IRNode.INSTRUCTION, "cmpeqb", IRNode.INSTRUCTION, "setb"},
        applyIfCPUFeature = {"power9", "false"})
    @IR(failOn = {IRNode.LOWER_CASE, IRNode.INSTRUCTION, "cmprb"}, applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean isLowerCase(int c) {
        return Character.isLowerCase(c);
    }

    @Test
    @IR(counts = {IRNode.WHITESPACE, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "true"})
    @IR(counts = {IRNode.INSTRUCTION, "cmprb", "1", IRNode.INSTRUCTION, "setb", "1"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    @IR(failOn = {IRNode.INSTRUCTION, "cmprb", IRNode.INSTRUCTION, "cmpeqb", IRNode.INSTRUCTION, "setb"},
        applyIfCPUFeature = {"power9", "false"})
    @IR(failOn = {IRNode.WHITESPACE, IRNode.INSTRUCTION, "cmprb"}, applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean isWhitespace(int c) {
        return Character.isWhitespace(c);
    }

    @Test
    @IR(counts = {IRNode.INSTRUCTION, "bpermd", "2"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeatureAnd = {"power8", "true", "power9", "false"})
    @IR(counts = {IRNode.INSTRUCTION, "tmll", "1"},
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfPlatform = {"s390", "true"})
    static boolean otherCpusHaveSequencesOfTheirOwn(int c) {
        return Character.isUpperCase(c);
    }

    @Test
    @IR(counts = {IRNode.CMP_U, "1", IRNode.CALL_LEAF, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "true"})
    @IR(counts = {IRNode.CMP_U, "2", IRNode.CALL_LEAF, "1"}, applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean theLatin1GuardAndTheGeneralPathStayOutside(int c) {
        return Character.isDigit(c);
    }

    @Test
    @IR(failOn = {IRNode.IF, IRNode.CALL, IRNode.LOAD})
    static boolean aByteNeedsNoGuard(byte b) {
        int c = b & 0xFF;
        return Character.isDigit(c) ^ Character.isLowerCase(c) ^ Character.isUpperCase(c)
                ^ Character.isWhitespace(c);
    }

    @Test
    @IR(counts = {IRNode.CMP_U, "1"}, failOn = {IRNode.CALL, IRNode.URSHIFT},
        applyIf = {"UseCharacterCompareIntrinsics", "false"})
    static boolean thePortableCodeForDigitsIsOneRangeTest(byte b) {
        return Character.isDigit(b & 0xFF);
    }

    // In a loop, no block that holds a compare forms or loads a constant, and the whole sequence
    // is 2, 4, 6 or 2 instructions. In the listing, a comment starts each block.
    @Test
    @IR(failOn = " (li|lis|ori|ld|lwz) [^#]* cmprb ",
        counts = {" cmprb .*\\n.* setb ", ">= 1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY,
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    static int countDigit(byte[] text) {
        int count = 0;
        for (int i = 0; i < text.length; i++) if (Character.isDigit(text[i] & 0xFF)) count++;
        return count;
    }

    @Test
    @IR(failOn = " (li|lis|ori|ld|lwz) [^#]* cmprb ",
        counts = {" cmprb .*\\n(.* (cmprb|cmpeqb|cror) .*\\n){2}.* setb ", ">= 1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY,
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    static int countUpperCase(byte[] text) {
        int count = 0;
        for (int i = 0; i < text.length; i++) if (Character.isUpperCase(text[i] & 0xFF)) count++;
        return count;
    }

    @Test
    @IR(failOn = " (li|lis|ori|ld|lwz) [^#]* cmprb ",
        counts = {" cmprb .*\\n(.* (cmprb|cmpeqb|cror) .*\\n){4}.* setb ", ">= 1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY,
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    static int countLowerCase(byte[] text) {
        int count = 0;
        for (int i = 0; i < text.length; i++) if (Character.isLowerCase(text[i] & 0xFF)) count++;
        return count;
    }

    @Test
    @IR(failOn = " (li|lis|ori|ld|lwz) [^#]* cmprb ",
        counts = {" cmprb .*\\n.* setb ", ">= 1"}, phase = CompilePhase.PRINT_OPTO_ASSEMBLY,
        applyIf = {"UseCharacterCompareIntrinsics", "true"}, applyIfCPUFeature = {"power9", "true"})
    static int countWhitespace(byte[] text) {
        int count = 0;
        for (int i = 0; i < text.length; i++) if (Character.isWhitespace(text[i] & 0xFF)) count++;
        return count;
    }
}
