//! The options that change what cargo says, and not what it builds.

use anstream::ColorChoice;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct MessageArgs {
    /// Have cargo show the commands that it runs; twice, also the output of build scripts
    #[arg(long, short, action = clap::ArgAction::Count)]
    verbose: u8,
    /// When to use colours
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    color: Option<clap::ColorChoice>,
    /// The format of the compiler's messages
    #[arg(long, value_name = "FMT", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = FORMATS)]
    message_format: Vec<String>,
    /// Have cargo report code that a future Rust will refuse
    #[arg(long)]
    future_incompat_report: bool,
    /// Have cargo write a report on the build's times
    #[arg(long)]
    timings: bool,
    /// Print the build's graph as JSON, and build nothing (unstable)
    #[arg(long)]
    pub unit_graph: bool,
}

const FORMATS: [&str; 6] = [
    "human",
    "short",
    "json",
    "json-diagnostic-short",
    "json-diagnostic-rendered-ansi",
    "json-render-diagnostics",
];

impl MessageArgs {
    pub fn colors(&self) -> Option<ColorChoice> {
        self.color.map(|choice| match choice {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        })
    }

    fn has_format(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.message_format.iter().any(|format| is_it(&format.to_lowercase()))
    }

    /// Whether the user wants cargo's JSON itself.
    pub fn are_for_a_program(&self) -> bool {
        self.unit_graph || self.has_format(|format| format.starts_with("json"))
    }

    /// Cargo always answers us in JSON. `colors` are those of our standard error.
    pub fn arguments(&self, colors: ColorChoice) -> Vec<String> {
        let has_colors = colors != ColorChoice::Never;
        let formats = match self.has_format(|format| format.starts_with("json")) {
            true => self.message_format.join(","),
            false => {
                let short = self.has_format(|it| it == "short").then_some("json-diagnostic-short");
                let colored = has_colors.then_some("json-diagnostic-rendered-ansi");
                Vec::from_iter([Some("json"), short, colored].into_iter().flatten()).join(",")
            }
        };
        let mut arguments = super::cargo_args::switches([
            ("--color=always", has_colors),
            ("--future-incompat-report", self.future_incompat_report),
            ("--timings", self.timings),
            ("--unit-graph", self.unit_graph),
        ]);
        arguments.extend((0..self.verbose).map(|_| "--verbose".to_owned()));
        arguments.push(format!("--message-format={formats}"));
        arguments
    }
}
