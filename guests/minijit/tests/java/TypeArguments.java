import java.lang.ref.*;

// Wildcards, `<>` and `var` decide which overload is called.
public class TypeArguments {
    static class Leaf { int size = 3; }

    static int kind(WeakReference<Object> reference) { return 1; }
    static int kind(Reference<? extends Leaf> reference) { return 2; }
    static int kind(Object other) { return 3; }

    static int takes(Reference<? super Leaf> reference) { return 4; }
    static int takes(Object other) { return 5; }

    static int exact(WeakReference<Leaf> reference) { return 6; }
    static int exact(Object other) { return 7; }

    static Reference<Leaf> same(Reference<Leaf> reference) { return reference; }

    public static void main(String[] args) {
        Leaf leaf = new Leaf();
        Object thing = leaf;
        var inferred = new WeakReference<>(leaf);
        var ofObject = new WeakReference<>(thing);
        Reference<? extends Leaf> below = inferred;
        Reference<? super Leaf> above = ofObject;
        Reference<?> any = new SoftReference<>(args);
        System.out.println(kind(inferred) * 100 + kind(ofObject) * 10 + kind(any));
        System.out.println(takes(above) * 100 + takes(below) * 10 + takes(new SoftReference<>(leaf)));
        var captured = new WeakReference<>(below.get());
        System.out.println(exact(captured) * 10 + exact(new WeakReference<>(below.get())));
        System.out.println(above.refersTo(leaf) && !below.refersTo(null) && captured.get().size == 3);

        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        var queued = new WeakReference<>(leaf, queue);
        var empty = new WeakReference<>(null, new ReferenceQueue<Leaf>());
        System.out.println(exact(queued) * 10 + exact(empty));
        var either = args.length == 0 ? inferred : new SoftReference<Leaf>(leaf);
        var mixed = args.length == 0 ? inferred : ofObject;
        System.out.println(kind(either) * 10 + kind(mixed));
        Reference<Object> target = args.length > 0 ? new WeakReference<>(leaf) : new SoftReference<>(args);
        System.out.println(target.get() == args && either instanceof WeakReference<Leaf>);

        Reference<?>[] all = {inferred, any, null};
        for (var each : all) System.out.println(each instanceof SoftReference<?>);
        WeakReference raw = inferred;
        System.out.println(exact(same(inferred).get()) + same(inferred).get().size + exact(raw));
        WeakReference<Reference<Leaf>> nested = new WeakReference<>(new WeakReference<>(leaf));
        System.out.println(nested.get() == null || nested.get().get() == leaf);
    }
}
//out: 213
//out: 454
//out: 66
//out: true
//out: 66
//out: 23
//out: true
//out: false
//out: true
//out: false
//out: 16
//out: true
