// With no condition, so that it notices if the character intrinsics are not the default.
public class Intrinsics {
    @Test
    @IR(counts = {IRNode.MACH_NODE, "isDigit", "1", IRNode.MACH_NODE, "isLowerCase", "1",
                  IRNode.MACH_NODE, "isUpperCase", "1", IRNode.MACH_NODE, "isWhitespace", "1"})
    static boolean areOnByDefault(int c) {
        return Character.isDigit(c) ^ Character.isLowerCase(c) ^ Character.isUpperCase(c)
                ^ Character.isWhitespace(c);
    }
}
