//! Reads `errors.txt`. Each line is some source, with `§` where the error is, then `=>` and a part
//! of the message. Statements go into a `main`.

pub struct Case {
    pub source: String,
    pub column: u32,
    pub message: &'static str,
}

pub fn in_main(body: &str) -> String {
    format!(
        "import java.lang.ref.*; class A {{ public static void main(String[] args) {{ {body} }} }}"
    )
}

pub fn cases() -> impl Iterator<Item = Case> {
    include_str!("errors.txt").lines().filter(|line| !line.is_empty()).map(|line| {
        let (source, message) = line.split_once(" => ").expect("a line has a message");
        let is_whole = ["class A", "interface A", "record A"]
            .iter()
            .any(|part| source.replace('§', "").contains(part));
        let source = if is_whole { source.to_owned() } else { in_main(source) };
        let column = source.chars().take_while(|&c| c != '§').count() as u32 + 1;
        Case { source: source.replace('§', ""), column, message }
    })
}
