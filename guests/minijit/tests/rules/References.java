// refersTo against get, and the store barrier, under both collectors.
//scenario: Collector=concurrent
//scenario: Collector=concurrent UseCompressedOops=false
import java.lang.ref.PhantomReference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;

public class References {
    Object field;

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean weakRefersToNull(WeakReference<Object> reference) {
        return reference.refersTo(null);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean weakRefersToObject(WeakReference<Object> reference, Object object) {
        return reference.refersTo(object);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean softRefersToNull(SoftReference<Object> reference) {
        return reference.refersTo(null);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean softRefersToObject(SoftReference<Object> reference, Object object) {
        return reference.refersTo(object);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean phantomRefersToNull(PhantomReference<Object> reference) {
        return reference.refersTo(null);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL, IRNode.KEEP_ALIVE_BARRIER})
    @IR(failOn = {IRNode.MACH_NODE, "keepAliveBarrier", IRNode.MACH_NODE, "CallRuntimeDirect"})
    static boolean phantomRefersToObject(PhantomReference<Object> reference, Object object) {
        return reference.refersTo(object);
    }

    @Test
    @IR(counts = {IRNode.LOAD, "1"}, failOn = {IRNode.STORE, IRNode.CALL})
    @IR(counts = {IRNode.KEEP_ALIVE_BARRIER, "1", IRNode.MACH_NODE, "keepAliveBarrier", "1"},
        applyIf = {"Collector", "concurrent"})
    @IR(failOn = IRNode.KEEP_ALIVE_BARRIER, applyIf = {"Collector", "copying"})
    static Object weakGet(WeakReference<Object> reference) {
        return reference.get();
    }

    @Test
    @IR(counts = {IRNode.KEEP_ALIVE_BARRIER, "1"}, applyIf = {"Collector", "concurrent"})
    static void aDiscardedGetKeepsItsBarrier(WeakReference<Object> reference) {
        reference.get();
    }

    // The runtime updates the timestamp.
    @Test
    @IR(counts = {IRNode.CALL_LEAF, "1"})
    static Object softGet(SoftReference<Object> reference) {
        return reference.get();
    }

    @Test
    @IR(counts = {IRNode.LOAD_OF_FIELD, "referent", "2"})
    static boolean aReferentIsLoadedAgainAfterASafepoint(WeakReference<Object> reference) {
        boolean before = reference.refersTo(null);
        System.gc();
        return before == reference.refersTo(null);
    }

    @Test
    @IR(counts = {IRNode.SAFEPOINT, "1"})
    static void aPollingLoopKeepsItsLoad(WeakReference<Object> reference) {
        while (!reference.refersTo(null)) {
        }
    }

    @Test
    @IR(counts = {IRNode.MACH_NODE, "preStoreBarrier", "1"}, applyIf = {"Collector", "concurrent"})
    @IR(failOn = {IRNode.MACH_NODE, "preStoreBarrier"}, applyIfNot = {"Collector", "concurrent"})
    static void storeBarrier(References holder, Object value) {
        holder.field = value;
    }
}
