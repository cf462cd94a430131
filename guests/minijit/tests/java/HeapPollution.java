import java.lang.ref.Reference;
import java.lang.ref.WeakReference;

// After an unchecked conversion, `get` fails exactly where javac inserts a cast.
public class HeapPollution {
    static class Apple { int pips = 5; }

    static boolean isSet(Object thing) { return thing != null; }
    static Object fetch(Reference<Apple> reference) { return reference.get(); }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) {
        int[] numbers = {1, 2};
        Reference raw = new WeakReference<Object>(numbers);
        Reference<Apple> apples = raw;
        apples.get();
        Object thing = apples.get();
        System.out.println(thing == numbers);
        System.out.println(apples.get() != null);
        System.out.println(apples.get() instanceof Apple);
        System.out.println(isSet(apples.get()) && fetch(apples) == thing);
        System.out.println(((int[]) (Object) apples.get()).length);
        thing = args.length == 0 ? apples.get() : new Apple();
        Object[] things = {apples.get(), thing};
        WeakReference<Object> again = new WeakReference<>(apples.get());
        System.out.println(again.refersTo(apples.get()) && things[0] == things[1]);

        Apple[] basket = new Apple[3];
        Reference<int[][]> rows = (Reference) new WeakReference<>(basket);
        things = rows.get();
        System.out.println(things.length);
        System.out.println(apples.get().pips);
    }
}
//out: true
//out: true
//out: false
//out: true
//out: 2
//out: true
//out: 3
//throws: java.lang.ClassCastException
