//! Stores a leg without the ciphertext of its request's body, which the body and the opening give
//! again. That is most of a leg, and whoever keeps one keeps the body too.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{
    Leg, frame,
    record::{self, APPLICATION_DATA, Cipher, HEADER, OVERHEAD, Records, Secret, Suite},
};

/// Stands for the content type of a record of which only the header is kept.
const FOLDED: u8 = 0;

impl Leg {
    /// This leg, which has passed [`open`](crate::open), without the records that are just `body`.
    /// Each is left out only once it has been made again and found equal.
    pub fn fold(&self, body: &[u8]) -> Self {
        let (mut sender, mut made) = (Sender::new(self, body), BytesMut::new());
        let mut client = BytesMut::new();
        for record in Records::from(self.client.clone()) {
            made.clear();
            match sender.make(record.len(), &mut made).filter(|_| made == record) {
                Some(length) => {
                    sender.unsent.advance(length);
                    client.put_u8(FOLDED);
                    client.put_slice(&record[1..HEADER]);
                }
                None => client.put_slice(&record),
            }
            sender.pass(&record);
        }
        Self { client: client.freeze(), ..self.clone() }
    }

    /// The leg that was folded with `body`. `None` if that is too short to be the one.
    pub fn unfold(&self, body: &[u8]) -> Option<Self> {
        let (mut sender, mut folded) = (Sender::new(self, body), &self.client[..]);
        let mut client = BytesMut::new();
        while let Some(&[kind, .., high, low]) = folded.first_chunk::<HEADER>() {
            let start = client.len();
            if kind == FOLDED {
                let length = HEADER + usize::from(u16::from_be_bytes([high, low]));
                let sent = sender.make(length, &mut client)?;
                sender.unsent.advance(sent);
                folded.advance(HEADER);
            } else {
                client.put_slice(folded.split_off(..record::first_length(folded)?)?);
            }
            sender.pass(&client[start..]);
        }
        Some(Self { client: Bytes::from(client), ..self.clone() })
    }
}

/// Follows the client's records, to write its DATA frames as it did.
struct Sender<'a> {
    body_secret: &'a [u8],
    /// Known from the PING on, which is the first record of the body's epoch.
    cipher: Option<Cipher>,
    unsent: &'a [u8],
}

impl<'a> Sender<'a> {
    fn new(leg: &'a Leg, body: &'a [u8]) -> Self {
        Self { body_secret: &leg.opening.body_secret, cipher: None, unsent: body }
    }

    /// Appends the next record, were it a DATA frame of this length, and says how much body it takes.
    fn make(&self, record_length: usize, out: &mut BytesMut) -> Option<usize> {
        let length = record_length.checked_sub(OVERHEAD + frame::HEADER)?;
        let data = self.unsent.get(..length).filter(|_| length <= frame::MAX_DATA)?;
        let header = frame::data_header(length, length == self.unsent.len());
        self.cipher.as_ref()?.preview(APPLICATION_DATA, &[&header, data], out);
        Some(length)
    }

    fn pass(&mut self, record: &[u8]) {
        const PING_RECORD: usize = OVERHEAD + frame::HEADER + size_of::<frame::PingPayload>();
        let reads = |suite| {
            let mut cipher = Secret::new(suite, self.body_secret)?.cipher();
            cipher.decrypt(record).map(|_| cipher)
        };
        match &mut self.cipher {
            Some(cipher) => cipher.skip(),
            None if record.len() == PING_RECORD => {
                self.cipher = Suite::ALL.into_iter().find_map(reads)
            }
            None => {}
        }
    }
}
