// Redundant loads, stores and null checks, and what must stay.
//scenario: UseCompressedOops=false
public class Memory {
    int x, y;
    Memory next;

    @Test
    @IR(counts = {IRNode.LOAD_I, "2", IRNode.NULL_CHECK_TRAP, "2"}, phase = CompilePhase.AFTER_PARSING)
    @IR(counts = {IRNode.LOAD_I, "1", IRNode.NULL_CHECK_TRAP, "1"})
    static int loadedTwice(Memory m) {
        return m.x + m.x;
    }

    @Test
    @IR(failOn = IRNode.LOAD)
    static int storedThenLoaded(Memory m, int value) {
        m.x = value;
        return m.x;
    }

    @Test
    @IR(counts = {IRNode.LOAD_OF_FIELD, "x", "1"})
    static int otherSlicesDoNotInterfere(Memory m, Memory other, int[] array) {
        int first = m.x;
        other.y = first;
        array[0] = first;
        return m.x;
    }

    @Test
    @IR(counts = {"Phi .*#memory @Memory.y", "1"}, phase = CompilePhase.SPLIT_MEMORY)
    @IR(counts = {IRNode.LOAD_OF_FIELD, "x", "1"})
    static int norDoesALoopThatStoresToThem(Memory m, int n) {
        int first = m.x;
        while (n != 1) m.y = n >>= 1;
        return first + m.x;
    }

    @Test
    @IR(counts = {IRNode.LOAD_OF_FIELD, "x", "2"})
    static int aStoreThatMayAliasInterferes(Memory m, Memory other) {
        other.x = m.x + 1;
        return m.x;
    }

    @Test
    @IR(counts = {IRNode.LOAD_OF_FIELD, "x", "2"})
    static int aCallInterferes(Memory m) {
        int first = m.x;
        opaque();
        return first + m.x;
    }

    @Test
    @IR(counts = {IRNode.STORE_I, "2"}, phase = CompilePhase.AFTER_PARSING)
    @IR(counts = {IRNode.STORE_I, "1"})
    static void overwritten(Memory m) {
        m.x = 1;
        m.x = 2;
    }

    @Test
    @IR(counts = {IRNode.STORE_OF_FIELD, "x", "2"})
    static void aStoreThatMayBeReadStays(Memory m) {
        m.x = 1;
        opaque();
        m.x = 2;
    }

    @Test
    @IR(failOn = IRNode.NULL_CHECK_TRAP)
    static Memory newObjectIsNotNull() {
        Memory m = new Memory();
        m.x = 1;
        return m;
    }

    @Test
    @IR(failOn = IRNode.NULL_CHECK_TRAP)
    static int testedIsNotNull(Memory m) {
        return m == null ? 0 : m.x;
    }

    @Test
    @IR(counts = {IRNode.RANGE_CHECK, "1", IRNode.LOAD_RANGE, "1"})
    static void sameIndexIsCheckedOnce(int[] array, int i) {
        array[i] = array[i] + 1;
    }

    @Test
    @IR(failOn = IRNode.LOAD_P, counts = {IRNode.LOAD_N, "1", IRNode.DECODE_N, "1"},
        applyIf = {"UseCompressedOops", "true"})
    @IR(failOn = {IRNode.LOAD_N, IRNode.DECODE_N}, counts = {IRNode.LOAD_P, "1"},
        applyIf = {"UseCompressedOops", "false"})
    static Memory referenceWidth(Memory m) {
        return m.next;
    }

    @Test
    @IR(failOn = {IRNode.DECODE_N, IRNode.ENCODE_P})
    static void aCopiedReferenceStaysCompressed(Memory to, Memory from) {
        to.next = from.next;
    }

    @DontInline
    static void opaque() {
    }
}
