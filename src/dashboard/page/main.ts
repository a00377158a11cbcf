document.body.append('Recloser');
