//! Any `serde` value as a message.
//!
//! The encoding is MessagePack with the names of fields. It describes itself, so flattened, tagged
//! and untagged types work, and a value of the wrong type is an error. The few values that it would
//! change travel as RON, which is exact but slow.

use std::any::type_name;
use std::error::Error;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::address::address;
use super::{Comm, Destination, Lends, Request, Source, Start, Status, TagPattern, nested_none};
use crate::p2p::Mode;
use crate::{Result, ensure, error};

/// Starts a value in RON. MessagePack has no use for this byte.
const RON: u8 = 0xc1;

impl<U> Comm<U> {
    /// Sends any value that `serde` can, for [`recv_value`](Self::recv_value).
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
    /// struct Task {
    ///     name: String,
    ///     inputs: Vec<f64>,
    /// }
    ///
    /// # mpir_local::run(2, |world| {
    /// let task = Task { name: "sum".into(), inputs: vec![1.0, 2.0] };
    /// if world.rank() == 0 {
    ///     world.send_value(&task, 1, 0)?;
    /// } else {
    ///     assert_eq!(world.recv_value::<Task>(0, 0)?.0, task);
    /// }
    /// # Ok(()) });
    /// ```
    pub fn send_value<T>(&self, value: &T, to: impl Destination, tag: u32) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.send_as("Comm::send_value", Mode::Standard, &encode(value)?, to, tag)
    }

    /// Receives what [`send_value`](Self::send_value) sent. A message that is no valid `T` is an
    /// error of class [`Conversion`](crate::ErrorClass::Conversion). The status counts bytes.
    pub fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Source,
        tag: impl TagPattern,
    ) -> Result<(T, Status)> {
        decode_message(self.recv_vec_as("Comm::recv_value", address(from, tag)?)?)
    }

    /// Gives every rank the root's `value`. The others' are replaced. Collective, on an
    /// intracommunicator.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut settings = (world.rank() == 0).then(|| "verbose".to_owned());
    /// world.broadcast_value(&mut settings, 0)?;
    /// assert_eq!(settings.as_deref(), Some("verbose"));
    /// # Ok(()) });
    /// ```
    pub fn broadcast_value<T>(&self, value: &mut T, root: usize) -> Result<()>
    where
        T: Serialize + DeserializeOwned,
    {
        let is_root = self.is_own(root)?;
        let (mut bytes, encoded) = encode_each(is_root.then_some(&*value));
        let mut len = bytes.len();
        self.broadcast(&mut len, root)?;
        bytes.resize(len, 0);
        self.broadcast(&mut bytes, root)?;
        if !is_root {
            *value = decode(&bytes, root)?;
        }
        encoded.map(drop)
    }

    /// Gives the root every rank's `value`, and the others none. Collective, on an intracommunicator.
    pub fn gather_values<T>(&self, value: &T, root: usize) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let mut lens = vec![0; if self.is_own(root)? { self.size() } else { 0 }];
        let (own, encoded) = encode_each([value]);
        self.gather(&own.len(), &mut lens, root)?;
        let mut all = vec![0; lens.iter().sum()];
        self.gather_varying(&own, &mut all, &lens, root)?;
        encoded.and_then(|_| decode_each(&all, &lens))
    }

    /// Gives every rank every rank's `value`. Collective.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let words = world.all_gather_values(&"a".repeat(world.rank()))?;
    /// assert_eq!(words, ["", "a", "aa"]);
    /// # Ok(()) });
    /// ```
    pub fn all_gather_values<T>(&self, value: &T) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let mut lens = vec![0; self.raw.peers()];
        let (own, encoded) = encode_each([value]);
        self.all_gather(&own.len(), &mut lens)?;
        let mut all = vec![0; lens.iter().sum()];
        self.all_gather_varying(&own, &mut all, &lens)?;
        encoded.and_then(|_| decode_each(&all, &lens))
    }

    /// Gives each rank its own of the root's `values`. The others' are not used. Collective, on an
    /// intracommunicator.
    pub fn scatter_values<T>(&self, values: &[T], root: usize) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let (all, lens) = match self.is_own(root)? {
            true => self.encode_for_each(values),
            false => (Vec::new(), Ok(Vec::new())),
        };
        let (counts, mut len) = (lens.clone().unwrap_or_else(|_| vec![0; self.size()]), 0);
        self.scatter(&counts, &mut len, root)?;
        let mut own = vec![0; len];
        self.scatter_varying(&all, &mut own, &counts, root)?;
        lens.and_then(|_| decode(&own, root))
    }

    /// Sends each rank its own of `values`, and gives what each has sent. Collective.
    pub fn all_to_all_values<T>(&self, values: &[T]) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let (outgoing, encoded) = self.encode_for_each(values);
        let mut lens = vec![0; self.raw.peers()];
        let counts = encoded.clone().unwrap_or_else(|_| lens.clone());
        self.all_to_all(&counts, &mut lens)?;
        let mut incoming = vec![0; lens.iter().sum()];
        self.all_to_all_varying(&outgoing, &mut incoming, &counts, &lens)?;
        encoded.and_then(|_| decode_each(&incoming, &lens))
    }

    fn is_own(&self, root: usize) -> Result<bool> {
        self.raw.check_intra().map(|()| root == self.rank())
    }

    fn encode_for_each<T: Serialize>(&self, values: &[T]) -> Encoded {
        match (values.len(), self.raw.peers()) {
            (given, ranks) if given == ranks => encode_each(values),
            (given, ranks) => {
                let error = error!(Count, "there are {given} values for {ranks} ranks");
                (Vec::new(), Err(error))
            }
        }
    }
}

impl<'env, U, K: Lends<'env>> Start<'_, Comm<U>, K> {
    /// Starts [`Comm::send_value`]. The value is encoded at once.
    pub fn send_value<T>(self, value: &T, to: impl Destination, tag: u32) -> Result<Request<(), K>>
    where
        T: Serialize + ?Sized,
    {
        let sending = self.send_as("Start::send_value", Mode::Standard, encode(value)?, to, tag)?;
        Ok(sending.map(drop))
    }

    /// Starts [`Comm::recv_value`]. It takes a message as [`recv_vec`](Self::recv_vec) does.
    pub fn recv_value<T: DeserializeOwned + Send + 'static>(
        self,
        from: impl Source,
        tag: impl TagPattern,
    ) -> Result<Request<(T, Status), K>> {
        self.recv_vec_as("Start::recv_value", address(from, tag)?, decode_message)
    }
}

/// Values end to end, and the length of each. After a failure there are no bytes: the rank still
/// plays its part in the collective, and no value is ever empty, so the others fail too.
type Encoded = (Vec<u8>, Result<Vec<usize>>);

fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let (bytes, encoded) = encode_each([value]);
    encoded.map(|_| bytes)
}

fn encode_each<'a, T: Serialize + ?Sized + 'a>(values: impl IntoIterator<Item = &'a T>) -> Encoded {
    let mut bytes = Vec::with_capacity(128);
    let lens = values.into_iter().map(|value| {
        let start = bytes.len();
        let written = write(value, &mut bytes);
        let refused = |cause| error!(Conversion, "cannot encode a {}: {cause}", type_name::<T>());
        written.map(|()| bytes.len() - start).map_err(refused)
    });
    match lens.collect() {
        Ok(lens) => (bytes, Ok(lens)),
        Err(error) => (Vec::new(), Err(error)),
    }
}

fn write<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) -> Result<(), Box<dyn Error>> {
    if !nested_none::is_in(value) {
        return Ok(rmp_serde::encode::write_named(bytes, value)?);
    }
    bytes.push(RON);
    bytes.extend(ron::to_string(value)?.bytes());
    Ok(())
}

fn read<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, Box<dyn Error>> {
    Ok(match bytes.first() {
        Some(&RON) => ron::de::from_bytes(&std::mem::take(bytes)[1..])?,
        _ => rmp_serde::from_read(bytes)?,
    })
}

fn decode_message<T: DeserializeOwned>((bytes, status): (Vec<u8>, Status)) -> Result<(T, Status)> {
    ensure!(status.has_message(), Rank, "no value can come from `None`");
    Ok((decode(&bytes, status.source())?, status))
}

fn decode_each<T: DeserializeOwned>(mut bytes: &[u8], lens: &[usize]) -> Result<Vec<T>> {
    let next = |(rank, &len)| decode(bytes.split_off(..len).unwrap_or_default(), rank);
    lens.iter().enumerate().map(next).collect()
}

fn decode<T: DeserializeOwned>(mut bytes: &[u8], sender: usize) -> Result<T> {
    let name = type_name::<T>();
    ensure!(
        !bytes.is_empty(),
        Conversion,
        "rank {sender} sent no {name}"
    );
    let refused = |cause| error!(Conversion, "rank {sender} sent no valid {name}: {cause}");
    let value = read(&mut bytes).map_err(refused)?;
    ensure!(
        bytes.is_empty(),
        Conversion,
        "rank {sender} sent more than a {name}"
    );
    Ok(value)
}
