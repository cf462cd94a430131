//flag: Collector=concurrent
//no-jvm: uses WhiteBox
//no-stress: it decides when the collector runs
import java.lang.ref.*;

// Prints how many of 100 cycles a referent survives when it is polled in each: with a `get` whose
// result is dropped, and with `refersTo`.
public class PollingWhileMarking {
    static int survivedCycles(boolean useGet) {
        WeakReference<Object> reference = new WeakReference<>(new Object());
        for (int cycle = 0; cycle < 100; cycle++) {
            WhiteBox.concurrentGCRunTo("BEFORE MARKING COMPLETED");
            if (useGet) {
                reference.get();
            } else if (reference.refersTo(null)) {
                return -1;
            }
            WhiteBox.concurrentGCRunToIdle();
            if (reference.refersTo(null)) {
                return cycle;
            }
        }
        return 100;
    }

    public static void main(String[] args) {
        WhiteBox.concurrentGCAcquireControl();
        System.out.println(survivedCycles(true));
        System.out.println(survivedCycles(false));
        WhiteBox.concurrentGCReleaseControl();
    }
}
//out: 100
//out: 0
