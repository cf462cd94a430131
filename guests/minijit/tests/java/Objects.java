// Constructors, initialisers, overloads, casts and `instanceof`.
public class Objects {
    static class Point {
        static int made;
        final int x;
        long y = 5;
        byte tag = -3;
        Point next;
        { made++; }

        Point() { this(9); y *= 2; }
        Point(int x) { this.x = x; }
        Point link(Point other) { next = other; return this; }
        long total() { return x + y + tag + (next == null ? 0 : next.total()); }
    }

    static int pick(int value) { return 1; }
    static int pick(long value) { return 2; }
    static int pick(double value) { return 3; }
    static int pick(Object value) { return 4; }
    static int pick(Point value) { return 5; }

    static int classify(Object o) {
        if (o instanceof Point) return ((Point) o).x;
        if (o instanceof int[]) return ((int[]) o).length;
        if (o instanceof Object[]) return -((Object[]) o).length;
        return o instanceof Object ? 100 : 200;
    }

    static int aliased(Point a, Point b) {
        a.y = 1;
        b.y = 2;
        return (int) (a.y * 10 + b.y);
    }

    public static void main(String[] args) {
        var list = new Point().link(new Point(1).link(new Objects.Point(2)));
        System.out.println(list.total());
        System.out.println(Point.made + list.made);
        System.out.println(pick('a') * 10000 + pick(1L) * 1000 + pick(1f) * 100 + pick(args) * 10 + pick(null));
        Object[] things = {list, new int[4], new long[3][1], new Point[2], new Object(), new Counter(), null};
        for (Object thing : things) System.out.println(classify(thing));
        System.out.println(aliased(list, list) * 100 + aliased(list, list.next));
        System.out.println((Point) things[6] == null && things[0] == list && things[4] != things[5]);
        Object[] points = new Point[1];
        points[0] = list;
        points[0] = null;
        Counter counter = (Counter) things[5];
        counter.count += counter.count++ + ++counter.count;
        System.out.println(counter.count);
    }
}

class Counter {
    int count = 4;
}
//out: 23
//out: 6
//out: 12345
//out: 9
//out: 4
//out: -3
//out: -2
//out: 100
//out: 100
//out: 200
//out: 2212
//out: true
//out: 14
