import java.lang.ref.*;

// A full collection clears the references whose objects are no longer held, and no other.
public class RefersToAfterFullCollection {
    static Object[] roots = {new Object(), new Object(), new Object(), new Object()};
    static ReferenceQueue<Object> queue = new ReferenceQueue<>();
    static PhantomReference<Object> p = new PhantomReference<>(roots[0], queue);
    static WeakReference<Object> a = new WeakReference<>(roots[1], queue);
    static WeakReference<Object> b = new WeakReference<>(roots[2], queue);
    static WeakReference<Object> c = new WeakReference<>(roots[3], queue);

    public static void main(String[] args) {
        System.gc();
        System.out.println(p.refersTo(roots[0]) && a.refersTo(roots[1]) && b.refersTo(roots[2]));
        Object held = c.get();
        roots = null;
        System.gc();
        System.out.println(p.refersTo(null) && a.refersTo(null) && b.refersTo(null));
        System.out.println(held != null && c.get() == held);
    }
}
//out: true
//out: true
//out: true
