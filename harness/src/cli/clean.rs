//! `clean`: freeing the cache.

use indicatif::HumanBytes;

use super::setup::PlaceArgs;
use crate::model::Code;
use crate::report::terminal;
use crate::report::terminal::Verbosity;

#[derive(Debug, clap::Args)]
pub struct CleanArgs {
    /// Say how much would be freed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

pub fn clean(args: &CleanArgs) -> anyhow::Result<Code> {
    let session = args.place.open(Verbosity::Quiet)?;
    let provisioner = &session.site().provisioner;
    let (verb, bytes) = match args.dry_run {
        true => ("would free", provisioner.cache_size()),
        false => ("freed", provisioner.clean()?),
    };
    terminal::print(&format!(
        "{verb} {} in {}\n",
        HumanBytes(bytes),
        provisioner.cache_dir().display()
    ));
    Ok(Code::Success)
}
