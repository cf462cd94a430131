//flag: Collector=concurrent
//no-jvm: uses WhiteBox
//no-stress: it decides when the collector runs
import java.lang.ref.*;

// Objects move from where the marker has not looked yet to a root, which it will not read again.
// Only the store barrier tells it of them.
public class StoresWhileMarking {
    static class Holder {
        Object field = new Object();
        Object[] elements = {new Object(), new Object(), new Object()};
    }

    static Holder holder = new Holder();
    static int index = 2;
    static Object fromField;
    static Object fromFirst;
    static Object fromIndex;

    // Inlined, these loads would be reused below, and their values would be roots all along.
    @DontInline
    static WeakReference<Object> watch(int which) {
        return new WeakReference<>(which == 0 ? holder.field : holder.elements[which == 1 ? 0 : index]);
    }

    public static void main(String[] args) {
        WeakReference<Object> field = watch(0);
        WeakReference<Object> first = watch(1);
        WeakReference<Object> indexed = watch(2);
        WhiteBox.concurrentGCAcquireControl();
        WhiteBox.concurrentGCRunTo("AFTER MARKING STARTED");
        fromField = holder.field;
        fromFirst = holder.elements[0];
        fromIndex = holder.elements[index];
        holder.field = null;
        holder.elements[0] = null;
        holder.elements[index] = holder;
        WhiteBox.concurrentGCRunToIdle();
        System.out.println(field.refersTo(fromField));
        System.out.println(first.refersTo(fromFirst));
        System.out.println(indexed.refersTo(fromIndex));
        WhiteBox.concurrentGCReleaseControl();
    }
}
//out: true
//out: true
//out: true
