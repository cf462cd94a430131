import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.ToolProvider;

// Runs many programs in one JVM. For each NAME it compiles NAME/NAME.java, runs the class NAME,
// and writes NAME/output and NAME/exception.
public class Judge {
    public static void main(String[] names) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, null);
        for (String name : names) {
            Path folder = Path.of(name).toAbsolutePath();
            var source = files.getJavaFileObjects(folder.resolve(name + ".java"));
            if (!compiler.getTask(null, files, null, List.of("-proc:none", "-Xlint:none"), null, source).call()) {
                System.exit(1);
            }
            var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
            var main = loader.loadClass(name).getMethod("main", String[].class);
            main.setAccessible(true);
            String exception = "";
            try (var output = new PrintStream(folder.resolve("output").toFile(), "UTF-8")) {
                System.setOut(output);
                main.invoke(null, (Object) new String[0]);
            } catch (InvocationTargetException thrown) {
                exception = thrown.getCause().getClass().getName();
            } catch (ExceptionInInitializerError thrown) {
                exception = thrown.getClass().getName();
            }
            Files.writeString(folder.resolve("exception"), exception);
        }
    }
}
