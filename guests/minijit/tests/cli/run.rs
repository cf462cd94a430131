//! `minijit run`, `flags` and `generate` on the command line.

use crate::minijit;

const DIVIDES: &str = "class Main { public static void main(String[] args) {\n\
    System.out.println(6 * 7); // a comment\n System.out.println(1 / args.length); } }\n";

#[test]
fn an_exception_ends_the_program_with_its_name_and_exit_code_1() {
    for engine in ["", " --interpret", " --after iter_gvn1", " --flag inline=False"] {
        let ran = minijit(&format!("run Main.java{engine}"), DIVIDES).expect(1, "");
        assert_eq!(ran.text, "42\nException in thread \"main\" java.lang.ArithmeticException\n");
    }
}

#[test]
fn errors_name_the_file_the_place_and_the_cause() {
    let unsupported = "class Main {\r\n  void f() {\r\n    switch (1) {} } }";
    minijit("run Main.java", unsupported)
        .expect(2, "Main.java:3:5: error: `switch` is outside the Java subset");
    minijit("run Main.java", "class Main {}")
        .expect(2, "Main.java: error: no top-level class has a `public static void main");
    minijit("run Main.java", b"\xFF\xFEc\0").expect(2, "Main.java: error: save the file as UTF-8");
    minijit("run Absent.java", "").expect(2, "Absent.java: error: cannot read the file");
    minijit("run /dev/zero", "").expect(2, "larger than 8 MiB");
    minijit("run Main.java --flag Fast=true", DIVIDES).expect(2, "unknown flag `Fast`");
    minijit("run Main.java --flag MaxHeapSize=64g", DIVIDES).expect(2, "choose a smaller one");
}

#[test]
fn the_code_cache_reports_where_there_is_one() {
    let ran = minijit("run Main.java --print-code-cache", DIVIDES);
    if guest_jit::Variant::host().is_none() {
        ran.expect(2, "needs an s390x or ppc64le machine");
    } else {
        ran.expect(1, "methods: 2 compiled").expect(1, "calls: 1 patched near, 0 patched far");
        minijit("run Main.java --flag CodeCacheSize=9999999999g", DIVIDES)
            .expect(2, "lower CodeCacheSize");
    }
}

#[test]
fn the_manual_lists_every_flag() {
    let manual = include_str!("../../../../docs/guests/README.md");
    for line in minijit("flags", "").expect(0, "Inline ").text.lines() {
        let name = line.split(' ').next().unwrap();
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
