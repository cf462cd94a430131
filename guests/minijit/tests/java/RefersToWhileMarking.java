//flag: Collector=concurrent
//no-jvm: uses WhiteBox
//no-stress: it decides when the collector runs
import java.lang.ref.*;

// With the marker held, `get` saves its referent for this cycle and `refersTo` does not.
public class RefersToWhileMarking {
    static Object[] roots = {new Object(), new Object(), new Object(), new Object()};
    static ReferenceQueue<Object> queue = new ReferenceQueue<>();
    static PhantomReference<Object> p = new PhantomReference<>(roots[0], queue);
    static WeakReference<Object> a = new WeakReference<>(roots[1], queue);
    static WeakReference<Object> b = new WeakReference<>(roots[2], queue);
    static WeakReference<Object> c = new WeakReference<>(roots[3], queue);

    // One decimal digit for each reference, counting how often it was queued.
    static int queued() {
        int digits = 0;
        for (Object next = queue.poll(); next != null; next = queue.poll()) {
            digits += next == p ? 1000 : next == a ? 100 : next == b ? 10 : 1;
        }
        return digits;
    }

    public static void main(String[] args) {
        System.gc();
        System.out.println(p.refersTo(roots[0]) && a.refersTo(roots[1]) && b.refersTo(roots[2])
                && c.refersTo(roots[3]));
        WhiteBox.concurrentGCAcquireControl();
        roots = null;
        WhiteBox.concurrentGCRunTo("BEFORE MARKING COMPLETED");
        System.out.println(!p.refersTo(null) && !a.refersTo(null) && !b.refersTo(null));
        System.out.println(c.get() != null);
        WhiteBox.concurrentGCRunToIdle();
        System.out.println(p.refersTo(null) && a.refersTo(null) && b.refersTo(null));
        System.out.println(a.get() == null && b.get() == null);
        System.out.println(!c.refersTo(null));
        System.out.println(queued());
        WhiteBox.concurrentGCReleaseControl();
    }
}
//out: true
//out: true
//out: true
//out: true
//out: true
//out: true
//out: 1110
