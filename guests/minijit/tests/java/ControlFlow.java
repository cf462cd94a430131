// Loops, labels, short circuits, and variables that are assigned on only some paths.
public class ControlFlow {
    static int trace;

    static boolean note(int digit, boolean value) {
        trace = trace * 10 + digit;
        return value;
    }

    static int collatz(long n) {
        int steps = 0;
        while (true) {
            if (n == 1) return steps;
            n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            steps++;
        }
    }

    static int labels() {
        int total = 0;
        outer:
        for (int i = 0, j = 10; i < j; i++, j--) {
            int k = 0;
            do {
                if (k == 2) continue;
                if (i == 1) continue outer;
                if (i * k == 9) break outer;
                total += i * 100 + k;
            } while (++k < 5);
            block: {
                if (total % 2 == 0) break block;
                total += 10000;
            }
        }
        return total;
    }

    static int rotate(int n) {
        int a = 1, b = 2, c = 3;
        while (n-- > 0) {
            int t = a;
            a = b;
            b = c;
            c = t;
        }
        return a * 100 + b * 10 + c;
    }

    public static void main(String[] args) {
        System.out.println(collatz(27));
        System.out.println(labels());
        System.out.println(rotate(4));
        boolean b = note(1, false) && note(2, true) || note(3, true) & !note(4, false);
        System.out.println(b ? note(5, false) : note(6, true));
        System.out.println(trace);
        int late;
        if (b && (late = 7) > 0) System.out.println(late);
        if (false) System.out.println(late);
        for (;;) { late = 8; break; }
        do { late++; } while (false);
        System.out.println(late + late++ * late);
        System.out.println();
        System.out.println("tab\there, \"quotes\", \101 and \u00e9");
    }
}
//out: 111
//out: 1417
//out: 231
//out: false
//out: 1345
//out: 7
//out: 99
//out:
//out: tab	here, "quotes", A and é
