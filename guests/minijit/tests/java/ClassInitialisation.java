// A class is initialised at its first use, and reading a constant is no use.
public class ClassInitialisation {
    static int first = say(1);
    static { say(2); }

    static int say(int n) {
        System.out.println(n);
        return n;
    }

    static class Lazy {
        static final int CONSTANT = Plain.BASE + 1;
        static int value = say(4);
    }

    static class Plain {
        static final int BASE = 2;
        static long value = 99;
    }

    static class Made {
        static { say(7); }
        Made(int n) { say(9); }
    }

    static class Called {
        static int seen = Cycle.value + say(11);
        static int get(int n) { return seen; }
    }

    static class Cycle {
        static int value = Called.seen + 1;
    }

    static class Broken {
        static int value = 1 / (first - 1);
    }

    public static void main(String[] args) {
        Lazy.value = say(Lazy.CONSTANT);
        Lazy.value += 2;
        say(Lazy.value);
        Made[] none = new Made[1];
        say(6);
        new Made(say(8));
        say(Called.get(say(10)));
        System.out.println(Plain.value);
        say(Broken.value);
    }
}
//out: 1
//out: 2
//out: 3
//out: 4
//out: 5
//out: 6
//out: 7
//out: 8
//out: 9
//out: 10
//out: 11
//out: 12
//out: 99
//throws: java.lang.ExceptionInInitializerError
