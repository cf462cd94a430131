package shop.floor;

import java.lang.ref.SoftReference;
import java.util.*;

// Names through their packages, privacy, and a `main` that is not in the first class.
class Shelf {
    static { System.out.println(2); }
    static int count = 8;
    private int hidden = 1;

    static int pick(long n) { return 1; }
    private static int pick(int n) { return 2; }
    static int own() { return pick(0) + new Shelf().hidden; }

    static class Box {
        static final int SIZE = java.lang.Byte.MAX_VALUE;
    }
}

@interface Note { int level() default 1; String[] text(); }

public class QualifiedNames {
    static { System.out.println(1); }

    @Override
    public int hashCode() { return 42; }
    boolean equals(QualifiedNames other) { return other == this; }

    static int risky(int n) throws java.io.IOException, InterruptedException { return n + 1; }

    @Note(text = "entry") @Deprecated
    public static void main(java.lang.String[] args) throws Exception {
        java.lang.System.out.println(shop.floor.Shelf.Box.SIZE + java.lang.Integer.MIN_VALUE);
        java.lang.Object thing = new shop.floor.Shelf.Box();
        java.lang.ref.Reference<java.lang.Object> soft = new SoftReference<>(thing);
        java.lang.ref.Reference.reachabilityFence(soft);
        (System.out).println(java.lang.Character.isDigit('7') && soft.refersTo(thing));
        System.out.println(Shelf.pick(0) * 10 + Shelf.own());
        QualifiedNames self = new QualifiedNames();
        System.out.println(self.equals(self) ? self.hashCode() : 0);
        int Shelf = risky(2);
        System.out.println(Shelf + shop.floor.Shelf.count);
    }
}
//out: 1
//out: -2147483521
//out: true
//out: 2
//out: 13
//out: 42
//out: 11
