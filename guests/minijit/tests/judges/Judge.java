import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreeScanner;
import com.sun.source.util.Trees;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import javax.tools.*;

// Compiles and runs many programs in one JVM: `java Judge.java STEPS FILE…`.
//
// For each FILE it writes FILE.verdict. The first line is `refused`, `unfinished`, `ended` or the
// name of an exception. The rest is javac's message or the program's output.
//
// Unless STEPS is 0, a program is unfinished after so many calls and iterations. Counting them,
// and not seconds, gives the same verdict on every machine. For the same reason, a program that
// depends on the collector or the clock is then not started.
public class Judge {
    static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    static final StandardJavaFileManager FILES = COMPILER.getStandardFileManager(null, null, null);
    static final String STEP = " judge.Steps.take(); ";

    public static void main(String[] args) throws Exception {
        int steps = Integer.parseInt(args[0]);
        FILES.setLocation(StandardLocation.CLASS_PATH, List.of());
        for (String file : List.of(args).subList(1, args.length)) {
            Files.writeString(Path.of(file + ".verdict"), verdict(Files.readString(Path.of(file)), steps));
        }
    }

    static String verdict(String source, int steps) throws Exception {
        var program = new Compilation(source);
        if (program.error != null) return "refused\n" + program.error;
        if (steps > 0) {
            if (program.isUnpredictable) return "unfinished\n";
            program = new Compilation(program.withSteps(), """
                package judge;
                public class Steps {
                    static int left = %d;
                    public static void take() { if (--left < 0) throw new ThreadDeath(); }
                }""".formatted(steps));
            if (program.error != null) throw new AssertionError(program.error + "\n" + source);
        }
        Method main = program.main();
        if (main == null) return "unfinished\n";
        var output = new ByteArrayOutputStream();
        System.setOut(new PrintStream(output, true, "UTF-8"));
        String[] end = {"ended"};
        Runnable run = () -> {
            try {
                main.invoke(null, (Object) new String[0]);
            } catch (Throwable caught) {
                var thrown = caught instanceof InvocationTargetException ? caught.getCause() : caught;
                end[0] = thrown instanceof ThreadDeath ? "unfinished" : thrown.getClass().getName();
            }
        };
        // With this stack, a counted recursion runs out of steps first.
        var thread = new Thread(null, run, "main", steps > 0 ? 256 << 20 : 0);
        thread.start();
        thread.join();
        return end[0] + "\n" + output.toString("UTF-8");
    }

    static class Compilation extends ClassLoader {
        final Map<String, ByteArrayOutputStream> classes = new HashMap<>();
        final List<String> topLevel = new ArrayList<>();
        // What to insert where, so that each call and iteration takes a step.
        final TreeMap<Integer, String> insertions = new TreeMap<>();
        final String source;
        String error;
        boolean isUnpredictable;

        Compilation(String... sources) throws IOException {
            super(null);
            source = sources[0];
            var memory = new ForwardingJavaFileManager<JavaFileManager>(FILES) {
                public JavaFileObject getJavaFileForOutput(Location at, String name, JavaFileObject.Kind kind, FileObject from) {
                    return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
                        public OutputStream openOutputStream() {
                            return classes.computeIfAbsent(name, key -> new ByteArrayOutputStream());
                        }
                    };
                }
            };
            DiagnosticListener<JavaFileObject> listener = found -> {
                if (error == null && found.getKind() == Diagnostic.Kind.ERROR) {
                    error = "line " + found.getLineNumber() + ": " + found.getMessage(Locale.ROOT);
                }
            };
            var files = Arrays.stream(sources).map(Source::new).toList();
            var options = List.of("-proc:none", "-Xlint:none");
            var task = (JavacTask) COMPILER.getTask(null, memory, listener, options, null, files);
            var unit = task.parse().iterator().next();
            if (error != null) return;
            survey(unit, Trees.instance(task));
            try {
                task.generate();
            } catch (IllegalStateException crash) {
                // javac can crash while it recovers from an error.
                if (error == null) error = crash.toString();
            }
        }

        void survey(CompilationUnitTree unit, Trees trees) {
            String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
            for (Tree tree : unit.getTypeDecls()) {
                if (tree instanceof ClassTree type) topLevel.add(prefix + type.getSimpleName());
            }
            var positions = trees.getSourcePositions();
            new TreeScanner<Void, Void>() {
                public Void scan(Tree tree, Void unused) {
                    if (tree instanceof ForLoopTree loop) count(loop.getStatement());
                    if (tree instanceof EnhancedForLoopTree loop) count(loop.getStatement());
                    if (tree instanceof WhileLoopTree loop) count(loop.getStatement());
                    if (tree instanceof DoWhileLoopTree loop) count(loop.getStatement());
                    // A constructor may have to start with `this(…)`.
                    if (tree instanceof MethodTree method && method.getReturnType() != null) count(method.getBody());
                    if (tree instanceof MemberSelectTree member) {
                        isUnpredictable |= member.getIdentifier().toString().matches("gc|remove|sleep");
                    }
                    return super.scan(tree, unused);
                }

                void count(Tree body) {
                    if (body == null) return;
                    insertions.merge((int) positions.getStartPosition(unit, body), "{" + STEP, String::concat);
                    insertions.merge((int) positions.getEndPosition(unit, body), "}", String::concat);
                }
            }.scan(unit, null);
        }

        String withSteps() {
            var text = new StringBuilder(source);
            insertions.descendingMap().forEach((at, inserted) -> text.insert(at, inserted));
            return text.toString();
        }

        // That of the first class that has one.
        Method main() throws ClassNotFoundException {
            for (String name : topLevel) {
                try {
                    Method main = loadClass(name).getMethod("main", String[].class);
                    main.setAccessible(true);
                    if (Modifier.isStatic(main.getModifiers()) && main.getReturnType() == void.class) return main;
                } catch (NoSuchMethodException none) {
                } catch (VerifyError javacBug) {
                    return null;
                }
            }
            return null;
        }

        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (!classes.containsKey(name)) throw new ClassNotFoundException(name);
            byte[] bytes = classes.get(name).toByteArray();
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    // A file that is named after its first public class.
    static class Source extends SimpleJavaFileObject {
        final String text;
        String publicClass;

        Source(String text) {
            super(URI.create("memory:/Source.java"), Kind.SOURCE);
            this.text = text;
        }

        public CharSequence getCharContent(boolean lenient) {
            return text;
        }

        public boolean isNameCompatible(String name, Kind kind) {
            if (name.endsWith("-info")) return false;
            if (publicClass == null) publicClass = name;
            return name.equals(publicClass);
        }
    }
}
