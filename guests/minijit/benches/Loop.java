import java.lang.ref.*;

// A template: loops.rs fills in the two words in capitals.
public class Loop {
    @DontInline
    static int sum(byte[] text, byte[] table, Object referent, WeakReference<Object> weak, SoftReference<Object> soft) {
        int sum = 0;
        for (int i = 0; i < text.length; i++) {
            int c = text[i] & 0xFF;
            sum += EXPRESSION;
        }
        return sum;
    }

    public static void main(String[] args) {
        int[] codePoints = {9, 48, 65, 97, 128, 170, 192, 223, 255};
        byte[] text = new byte[4096];
        for (int i = 0; i < text.length; i++) text[i] = (byte) codePoints[i % 9];
        byte[] table = new byte[256];
        Object referent = new Object();
        WeakReference<Object> weak = new WeakReference<>(referent);
        SoftReference<Object> soft = new SoftReference<>(referent);
        WhiteBox.concurrentGCAcquireControl();
        // SET-UP
        int sum = 0;
        for (int round = 0; round < 64; round++) sum += sum(text, table, referent, weak, soft);
        System.out.println(sum);
    }
}
