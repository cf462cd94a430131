import java.lang.ref.*;

// Each kind of reference refers to its own live object, and to null once it is cleared.
public class RefersTo {
    static void show(Reference<Object> reference, Object own, Object unrelated) {
        System.out.println(reference.refersTo(own));
        System.out.println(reference.refersTo(unrelated));
        System.out.println(reference.refersTo(null));
    }

    public static void main(String[] args) {
        Object a = new Object();
        Object b = new Object();
        Object c = new Object();
        Object unrelated = new Object();
        PhantomReference<Object> phantom = new PhantomReference<>(a, new ReferenceQueue<Object>());
        WeakReference<Object> weak = new WeakReference<>(b);
        SoftReference<Object> soft = new SoftReference<>(c);
        for (int round = 0; round < 2; round++) {
            System.gc();
            show(phantom, a, unrelated);
            show(weak, b, unrelated);
            show(soft, c, unrelated);
            phantom.clear();
            weak.clear();
            soft.clear();
        }
    }
}
//out: true
//out: false
//out: false
//out: true
//out: false
//out: false
//out: true
//out: false
//out: false
//out: false
//out: false
//out: true
//out: false
//out: false
//out: true
//out: false
//out: false
//out: true
