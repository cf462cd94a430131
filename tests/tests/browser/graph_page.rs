//! The page that `minijit run --graph-html` writes.

use guest_flags::Flags;
use guest_ir::dump::{Content, MethodDump};
use guest_jit::Variant;
use minijit::{Compilation, Export};
use serde_json::{Value, json};
use xarch_tests::Fixture;

use crate::chromium::Page;
use crate::desk::HOSTILE;

pub const TESTS: &[crate::Test] = tests![
    every_drawing_is_whole_and_has_no_overlap,
    search_finds_nodes_by_id_name_line_and_instruction,
    a_graph_can_be_fitted_zoomed_and_dragged_without_losing_the_selection,
    a_machine_node_leads_to_its_source_line_and_instructions,
    the_selection_follows_a_node_across_matching,
    what_a_phase_did_comes_into_sight,
    blocks_are_drawn_with_their_nodes_in_order,
    a_copy_of_a_far_node_or_block_leads_to_the_original,
    arrow_keys_step_through_phases_after_a_method_is_picked,
    focus_survives_enter,
    a_narrow_window_shows_the_current_phase,
    a_stale_link_says_so,
    source_and_names_stay_text,
];

const SOURCE: &str = include_str!("Graphs.java");

/// Writes `g.html`.
fn compile(desk: &Fixture, source: &str, variant: Variant) -> Vec<MethodDump> {
    desk.write("Graphs.java", source);
    let path = desk.path("Graphs.java");
    let program = minijit::load(&path).unwrap();
    let Compilation { title, source, methods, .. } =
        Compilation::new(&path, &program, &Flags::default(), variant).unwrap();
    Export::Html.write(&desk.path("g.html"), &title, &source, &methods).unwrap();
    methods
}

fn open(desk: &Fixture) -> Page {
    let mut page = Page::open(desk, "g.html");
    page.run(include_str!("graph_page.js"));
    page
}

/// The page of `SOURCE`, at a method and a phase.
fn browse(desk: &Fixture, method: &str, phase: &str) -> Page {
    compile(desk, SOURCE, Variant::S390x);
    let mut page = open(desk);
    page.go(&format!(".{method}("), phase);
    page
}

impl Page {
    /// Goes to the first method with `name` in its signature.
    fn go(&mut self, name: &str, phase: &str) -> &mut Page {
        self.run(&format!(
            "const method = all('option').find((option) => option.value.includes({})).value;
            location.hash = new URLSearchParams({{ method, phase: '{phase}' }})",
            json!(name)
        ))
    }

    /// Selects the first match, and leaves the search box.
    fn find(&mut self, query: &str) -> &mut Page {
        self.press("/").enter(query).press("Enter").press("Escape")
    }

    /// Loads the file anew, as if it had been sent with this fragment.
    fn follow(&mut self, desk: &Fixture, name: &str, fragment: &str) -> &mut Page {
        std::fs::copy(desk.path("g.html"), desk.path(name)).unwrap();
        self.visit(&format!("{}{fragment}", desk.path(name).display()));
        self.run(include_str!("graph_page.js"))
    }
}

fn every_drawing_is_whole_and_has_no_overlap(desk: &Fixture) {
    let random = guest_generator::program(1);
    for (source, variant) in [(SOURCE, Variant::S390x), (&random, Variant::Power9)] {
        let methods = compile(desk, source, variant);
        let size = |method: &&MethodDump| method.emitted_by.len();
        let largest = methods.iter().max_by_key(size).unwrap();
        let mut page = open(desk);
        for dump in &largest.phases {
            let Content::Graph(graph) = &dump.content else { continue };
            let nodes = graph.nodes.iter().map(|node| {
                json!([node.id, node.name, Vec::from_iter(node.inputs.iter().flatten())])
            });
            page.go(&largest.signature, dump.phase.name())
                .has("phaseTitle()", dump.phase.title())
                .has("all('.block:not(.copy)').length", graph.blocks.len())
                .run(&format!("window.nodes = {}; null", Value::from_iter(nodes)))
                .has("drawingFaults(nodes)", json!([]));
        }
    }
}

fn search_finds_nodes_by_id_name_line_and_instruction(desk: &Fixture) {
    let mut page = browse(desk, "loops", "AFTER_PARSING");
    page.press("/").enter("xori").has("text('#matches h2')", "14 matches");
    page.has("all('a.match:not(.copy)').length", 14).has("shows('a.match')", true);
    for (presses, line) in [(1, "Line 29"), (1, "Line 33"), (13, "Line 29")] {
        (0..presses).for_each(|_| _ = page.press("Enter"));
        page.has("text('#details h3')", line).has("shows('a.selected')", true);
    }
    // In the box, a key is text and an arrow moves the caret.
    page.press("ArrowRight").press("f").has("text('#matches h2')", "No node matches");
    page.has("phaseTitle()", "After Parsing").press("Escape").has("text('#matches')", "");

    page.find("line:81 Store").has("opcode()", "StoreI").has("text('#details h3')", "Line 81");
    page.find("500").has("heading().split(' ')[0]", "500").has("shows('a.selected')", true);
    page.go(".mix(", "FINAL_CODE").find("xgrk").has("opcode()", "xorI_reg_reg");
}

fn a_graph_can_be_fitted_zoomed_and_dragged_without_losing_the_selection(desk: &Fixture) {
    let mut page = browse(desk, "loops", "AFTER_PARSING");
    page.find("XorI line:61").has("shows('svg')", false);
    let selected = page.eval("heading()");
    for control in ["#larger", "#larger", "#larger", "#smaller", "#scale", "#smaller"] {
        let scale = page.eval("text('#scale')");
        page.click(control).has("shows('a.selected')", true);
        assert_ne!(page.eval("text('#scale')"), scale);
    }
    page.click("#fit").has("shows('svg')", true).resize(1200, 600).has("shows('svg')", true);
    page.press("0").has("text('#scale')", "100%").has("shows('a.selected')", true);

    let height = "Math.round(middle('a.selected:not(.copy)')[1])";
    let before = page.eval(height).as_i64().unwrap();
    page.drag("a.selected:not(.copy)", [0.0, -40.0]).has(height, before - 40);
    page.drag("a.neighbour", [0.0, 40.0]).has("heading()", selected);
}

fn a_machine_node_leads_to_its_source_line_and_instructions(desk: &Fixture) {
    let saved_on_windows = format!("\u{FEFF}{}", SOURCE.replace('\n', "\r\n"));
    for (source, variant, xor) in
        [(SOURCE, Variant::S390x, "xgrk"), (&saved_on_windows, Variant::Power9, "xor")]
    {
        compile(desk, source, variant);
        let mut page = open(desk);
        let mnemonics = |lines| format!("all('{lines}').map((line) => line.text.split(/ +/)[1])");
        page.go(".mix(", "MATCHING").find("xorI").has("text('mark').trim()", "return sum ^ b;");
        page.has(&mnemonics("#instructions a"), json!([xor]));
        page.click("#instructions a").has("phaseTitle()", "Print Opto Assembly");
        page.has(&mnemonics("#view .selected"), json!([xor])).has("shows('.selected')", true);
        // Back from an instruction to its node, and on to the ideal one.
        page.press("Escape").has("heading()", Value::Null);
        page.run(&format!("all('#view a').find((line) => line.text.includes(' {xor} ')).focus()"));
        page.press("Enter").has("opcode()", "xorI_reg_reg").click("#counterparts a");
        page.has("[phaseTitle(), opcode()]", json!(["Before Matching", "XorI"]));
        page.has(&mnemonics("#instructions a"), json!([xor]));
    }
}

fn the_selection_follows_a_node_across_matching(desk: &Fixture) {
    let mut page = browse(desk, "loops", "BEFORE_MATCHING");
    for (query, machine) in
        [("XorI line:61", "xorI_reg_reg"), ("Phi #int", "Phi"), ("main", "Region")]
    {
        let ideal = page.find(query).eval("heading()");
        page.press("ArrowRight").has("opcode()", machine).has("shows('a.selected')", true);
        page.press("ArrowLeft").has("heading()", ideal);
    }
    page.find("MulI").click("nav a:last-child").has("opcode().startsWith('mulI')", true);

    page.go(".mix(", "BEFORE_MATCHING").find("CmpI").press("ArrowRight");
    page.has("heading()", Value::Null).has("all('.selected').length", 0);
    page.has("/^\\d+ CmpI has no machine node/.test(text('#notice'))", true);
}

fn what_a_phase_did_comes_into_sight(desk: &Fixture) {
    let mut page = browse(desk, "late", "PHASEIDEALLOOP2");
    let far_below = "all('svg a.new').every((node) => node.getBBox().y > innerHeight)";
    page.press("ArrowRight").has(far_below, true).has("shows('svg a.new')", true);
    page.find("LShiftI").has("heading().endsWith('(new)')", true);
    page.press("ArrowLeft").has("heading().endsWith('(not made yet)')", true);
    page.find("MulI").press("ArrowRight").has("heading().endsWith('(deleted)')", true);

    page.go(".loops(", "SPLIT_MEMORY");
    let second = page.press("n").press("n").eval("heading()");
    page.press("n")
        .has("heading().startsWith(text('#changes .new:nth-child(3)'))", true)
        .has("shows('a.selected')", true);
    page.press("p").has("heading()", second);
    page.click("#changes .changed").has("all('#details del').length > 0", true);
}

fn blocks_are_drawn_with_their_nodes_in_order(desk: &Fixture) {
    let methods = compile(desk, SOURCE, Variant::S390x);
    let method = methods.iter().find(|method| method.short_name == "mix").unwrap();
    let mut page = open(desk);
    let mut scheduled = 0;
    for dump in &method.phases {
        let Content::Graph(graph) = &dump.content else { continue };
        page.go(".mix(", dump.phase.name())
            .has("all('#blocks')[0].disabled", graph.blocks.is_empty());
        if !graph.blocks.is_empty() {
            scheduled += 1;
            let ids = "all('.block').map((block) => [...block.querySelectorAll('a')].map((node) => +node.dataset.ids))";
            page.has(ids, Value::from_iter(graph.blocks.iter().map(|block| block.nodes.clone())));
            let edges: usize = graph.blocks.iter().map(|block| block.successors.len()).sum();
            page.has("all('svg > path').length", edges);
        }
    }
    assert_eq!(scheduled, 3);
    page.find("xorI")
        .click("#blocks")
        .has("all('.block').length", 0)
        .has("shows('a.selected')", true);
    page.has("all('path.selected').length", 3).press("ArrowLeft").has("all('.block').length", 0);
}

fn a_copy_of_a_far_node_or_block_leads_to_the_original(desk: &Fixture) {
    let exits: String =
        (0..130).map(|n| format!("if (total == {n}) break out; other(b);")).collect();
    compile(
        desk,
        &SOURCE.replace("return sum ^ b;", &format!("out: {{ {exits} }} return sum;")),
        Variant::S390x,
    );
    let mut page = open(desk);
    let original = "shows('svg a.selected:not(.copy, .copy *)')";
    page.go(".mix(", "ITER_GVN1").click("a.copy.control").has(original, true);
    page.go(".mix(", "FINAL_CODE")
        .click(".block.copy a")
        .has("opcode()", "Region")
        .has(original, true);
}

fn arrow_keys_step_through_phases_after_a_method_is_picked(desk: &Fixture) {
    let mut page = browse(desk, "mix", "AFTER_PARSING");
    let place = "[all('#method')[0].value.match(/(\\w+)\\(/)[1], phaseTitle()]";
    page.run("all('#method')[0].focus()").press("ArrowDown").press("ArrowDown");
    page.press("ArrowRight").has(place, json!(["late", "Iter GVN 1"]));

    page.click("#method")
        .press("ArrowDown")
        .press("Enter")
        .has(place, json!(["loops", "Iter GVN 1"]));
    page.press("ArrowDown").press("ArrowLeft").has(place, json!(["loops", "After Parsing"]));
}

fn focus_survives_enter(desk: &Fixture) {
    let mut page = browse(desk, "loops", "AFTER_PARSING");
    let focus_is = |selector| format!("document.activeElement.matches('{selector}')");
    page.run("all('nav a')[3].focus()").press("Enter").has(&focus_is("[aria-current]"), true);
    page.press("Tab").has(&focus_is("[aria-current] + a"), true);
    for (link, after) in [
        ("#changes .new", "#changes .new"),
        ("svg a:last-of-type", "svg a.selected"),
        ("#details table a", "#details"),
    ] {
        let before = page.eval("heading()");
        page.run(&format!("all('{link}')[0].focus()")).press("Enter").has(&focus_is(after), true);
        assert_ne!(page.eval("heading()"), before);
    }
    page.press("Tab").has(&focus_is("#details *"), true);
    page.run("all('svg a')[0].focus()").press("ArrowRight").has(&focus_is("#view"), true);
}

fn a_narrow_window_shows_the_current_phase(desk: &Fixture) {
    let mut page = browse(desk, "mix", "PRINT_IDEAL");
    page.resize(380, 700).has("shows('[aria-current]', 'nav')", true);
    for key in ["ArrowRight"; 5].into_iter().chain(["ArrowLeft"; 15]) {
        page.press(key).has("shows('[aria-current]', 'nav')", true);
    }
    page.has("phaseTitle()", "After Parsing").has("document.body.scrollWidth", 380);
}

fn a_stale_link_says_so(desk: &Fixture) {
    let mut page = browse(desk, "mix", "ITER_GVN1");
    let selected = page.find("XorI").eval("heading()");
    let link = page.eval("location.hash").as_str().unwrap().to_owned();

    // A method put in front leaves this one as it was.
    compile(
        desk,
        &SOURCE.replace("static int total;", "static int total;\nvoid f() {}"),
        Variant::Power9,
    );
    page.follow(desk, "moved.html", &link).has("heading()", selected).has("text('#notice')", "");
    let mut is_stale = |name, link: &str, reason: &str| {
        page.follow(desk, name, link).has("heading()", Value::Null);
        page.has("text('#notice')", format!("This link is out of date: {reason}."));
        page.press("ArrowRight").has("text('#notice')", "");
    };
    let (without_node, _) = link.rsplit_once('=').unwrap();
    is_stale("node.html", &format!("{without_node}=999"), "there is no node “999”");
    let phase = link.replace("ITER_GVN1", "GONE");
    is_stale("phase.html", &phase, "there is no phase “GONE”, so this is the first");
    compile(desk, &SOURCE.replace("a + 7", "a + 7 - b"), Variant::S390x);
    is_stale("edited.html", &link, "the graph has changed since, so no node is selected");
    compile(desk, &SOURCE.replace("mix", "blend"), Variant::S390x);
    let reason = "there is no method “static int Graphs.mix(int, int)”, so this is the first";
    is_stale("renamed.html", &link, reason);
}

fn source_and_names_stay_text(desk: &Fixture) {
    let line = format!("return sum ^ b; // {HOSTILE}");
    compile(desk, &SOURCE.replace("return sum ^ b;", &line), Variant::S390x);
    let mut page = open(desk);
    page.go(".mix(", "AFTER_PARSING").find("XorI").has("text('mark').trim()", line);
    page.go("<entry>", "FINAL_CODE").has("text('#notice')", "");
    let hostile = json!(HOSTILE);
    page.run(&format!("location.hash = new URLSearchParams({{ method: {hostile} }})"));
    page.has(&format!("text('#notice').includes({hostile})"), true).has("all('img').length", 0);
}
