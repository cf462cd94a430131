// Three of these rules are wrong on purpose.
public class WorkedExample {
    static float fFld;
    static Object oFld;

    @Test
    @IR(counts = {IRNode.STORE_F, "!= 1"})
    @IR(counts = {IRNode.STORE_F, "2", IRNode.LOAD_F, "> 1"})
    static void test1() {
        fFld = 4.2f;
    }

    @Test
    @IR(failOn = IRNode.ALLOC, counts = {IRNode.STORE_F, ">= 2"})
    static void test2() {
        fFld = 4.2f;
        oFld = new Object();
    }

    public static void main(String[] args) {
        test1();
        test2();
    }
}
