//flag: SoftRefLRUPolicyMSPerMB=0
//no-jvm: needs a flag
//no-stress: it decides when the collector runs
import java.lang.ref.*;

// With no time allowed per free MiB, a soft referent lasts only while it is used between every two
// collections. `get` is a use and `refersTo` is not.
public class SoftTimestamp {
    public static void main(String[] args) throws InterruptedException {
        SoftReference<Object> used = new SoftReference<>(new Object());
        SoftReference<Object> watched = new SoftReference<>(new Object());
        for (int round = 0; round < 3; round++) {
            used.get();
            System.out.println(watched.refersTo(null));
            Thread.sleep(3);
            System.gc();
        }
        System.out.println(used.refersTo(null));
    }
}
//out: false
//out: false
//out: true
//out: false
