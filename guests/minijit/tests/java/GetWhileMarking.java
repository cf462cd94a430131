//flag: Collector=concurrent
//flag: VerifyHeap=true
//no-jvm: uses WhiteBox
//no-stress: it decides when the collector runs
import java.lang.ref.*;

// A weakly held object goes into a field that the marker has scanned. Only the barrier in `get`
// saves it, and what it leads to.
public class GetWhileMarking {
    static class Box {
        Box inner;
        int value;

        Box(Box inner, int value) {
            this.inner = inner;
            this.value = value;
        }
    }

    static Box scanned = new Box(null, 0);
    static WeakReference<Box> rescued = new WeakReference<>(new Box(new Box(null, 2), 1));
    static WeakReference<Box> discarded = new WeakReference<>(new Box(null, 3));

    public static void main(String[] args) {
        WhiteBox.concurrentGCAcquireControl();
        WhiteBox.concurrentGCRunTo("BEFORE MARKING COMPLETED");
        scanned.inner = rescued.get();
        discarded.get();
        WhiteBox.concurrentGCRunToIdle();
        System.out.println(rescued.refersTo(scanned.inner));
        System.out.println(scanned.inner.inner.value);
        System.out.println(discarded.refersTo(null));
        System.gc();
        System.out.println(discarded.refersTo(null));
    }
}
//out: true
//out: 2
//out: false
//out: true
