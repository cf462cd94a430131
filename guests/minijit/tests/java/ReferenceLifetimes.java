import java.lang.ref.*;

// No optimisation changes how long an object lives, or remembers a referent across a collection.
public class ReferenceLifetimes {
    static class Box { int value = 5; }

    static Box strong;

    static WeakReference<Box> make(ReferenceQueue<Box> queue) {
        strong = new Box();
        return new WeakReference<>(strong, queue);
    }

    // Compiled code needs nothing of the box after the second line, but the variable still holds it.
    static void heldByVariable() {
        Box box = new Box();
        WeakReference<Box> weak = new WeakReference<>(box);
        for (long i = 0; i < 3; i++) System.gc();
        System.out.println(weak.refersTo(null) ? 0 : box.value);
        box = null;
        System.gc();
        System.out.println(weak.refersTo(null));
    }

    public static void main(String[] args) throws InterruptedException {
        heldByVariable();
        ReferenceQueue<Box> queue = new ReferenceQueue<>();
        WeakReference<Box> weak = make(queue);
        int value = weak.get().value;
        boolean before = weak.refersTo(strong);
        strong = null;
        System.gc();
        strong = new Box();
        System.out.println(before);
        System.out.println(weak.refersTo(null));
        System.out.println(value);
        System.out.println(queue.remove() == weak);
        System.out.println(weak.enqueue());

        weak = make(null);
        int rounds = 0;
        for (int i = 0; i < 5 && weak.get() != null; i++, rounds++) {
            if (i == 2) strong = null;
            System.gc();
        }
        System.out.println(rounds);

        weak = make(queue);
        System.out.println(weak.enqueue() && weak.get() == null);
        Reference<? extends Box> queued = queue.poll();
        System.out.println(queued == weak && queued instanceof WeakReference && queue.poll() == null);
        System.out.println(new PhantomReference<>(strong, queue).get() == null);
    }
}
//out: 5
//out: true
//out: true
//out: true
//out: 5
//out: true
//out: false
//out: 3
//out: true
//out: true
//out: true
